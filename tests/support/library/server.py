"""The process behind `DjangoAdmin`. Its arguments are a folder, a user name and a password."""

import itertools
import json
import sys
import threading
from datetime import UTC, datetime
from pathlib import Path

import django
from django.conf import settings
from django.contrib import admin
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.management import call_command
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.urls import path

AUTHORS = ("Ursula K. Le Guin", "Stanisław Lem", "Octavia Butler", "Italo Calvino")
TITLES = ("How to delete things", "Log out", *(f"Collected works, part {n}" for n in range(1, 11)))
CONTRIB = ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles")

folder, user_name, password = Path(sys.argv[1]), *sys.argv[2:]
urlpatterns = []


def configure():
    processors = [
        "django.template.context_processors.request",
        "django.contrib.auth.context_processors.auth",
        "django.contrib.messages.context_processors.messages",
    ]
    settings.configure(
        SECRET_KEY="for tests",
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=__name__,
        STATIC_URL="/static/",
        LOGIN_REDIRECT_URL="/admin/",
        INSTALLED_APPS=[*(f"django.contrib.{app}" for app in CONTRIB), "tests.support.library"],
        DATABASES={
            "default": {
                "ENGINE": "django.db.backends.sqlite3",
                "NAME": folder / "library.db",
                "OPTIONS": {"init_command": "PRAGMA synchronous = OFF"},
            }
        },
        MIDDLEWARE=[
            f"{__name__}.watched",
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.common.CommonMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
        ],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {"context_processors": processors},
            }
        ],
        # These two only save time.
        MIGRATION_MODULES=dict.fromkeys(CONTRIB),
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    )
    django.setup()
    urlpatterns.append(path("admin/", admin.site.urls))


def fill_database():
    from django.contrib.auth.models import Permission, User

    from tests.support.library.models import Author, Book

    call_command("migrate", run_syncdb=True, verbosity=0)
    # No superuser, for whom the filters and orders of the user list make thousands of URLs.
    user = User.objects.create_user(user_name, password=password, is_staff=True)
    user.user_permissions.set(Permission.objects.filter(content_type__app_label="library"))
    authors = Author.objects.bulk_create(Author(name=name) for name in AUTHORS)
    Book.objects.bulk_create(
        Book(title=title, author=authors[n % len(authors)], is_lent=n % 3 == 0)
        for n, title in enumerate(TITLES)
    )


def watched(respond):
    """Middleware that takes one request at a time, so that "the Nth" is exact."""
    from django.contrib.sessions.models import Session

    turn, numbers = threading.Lock(), itertools.count(1)

    def middleware(request):
        with turn, (folder / "requests.jsonl").open("a") as log:
            if next(numbers) in json.loads((folder / "expiries.json").read_text()):
                Session.objects.update(expire_date=datetime(2000, 1, 1, tzinfo=UTC))
            response = respond(request)
            user = request.user.get_username() if hasattr(request, "user") else None
            line = request.method, request.get_full_path(), response.status_code, user or None
            print(json.dumps(line), file=log)
        return response

    return middleware


class Handler(WSGIRequestHandler):
    disable_nagle_algorithm = True  # or each answer on a kept connection takes 40 ms


if __name__ == "__main__":
    configure()
    fill_database()
    server = ThreadedWSGIServer(("127.0.0.1", 0), Handler)
    server.set_app(StaticFilesHandler(get_wsgi_application()))
    print(f"http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()
