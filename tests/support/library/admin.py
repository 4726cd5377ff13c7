from django.contrib import admin

from tests.support.library.models import Author, Book

admin.site.register(Author)
# Each order and filter of a list gives all of its rows' pages new URLs.
admin.site.register(Book, list_per_page=5, sortable_by=[])
