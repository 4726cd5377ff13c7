from django.contrib import admin

from tests.support.library.models import Author, Book

admin.site.register(Author)
admin.site.register(
    Book, list_per_page=5, sortable_by=[]
)  # each order would repeat every book's pages
