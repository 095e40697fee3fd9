"""A Django project in one file. It serves the products in ./data.sqlite."""

import os

import django
from django.apps import AppConfig
from django.conf import settings
from django.core.management import call_command
from django.core.servers.basehttp import run
from django.core.wsgi import get_wsgi_application


class Shop(AppConfig):
    name, label = "__main__", "shop"


CONTRIB = ("admin", "auth", "contenttypes", "sessions", "messages")
settings.configure(
    SECRET_KEY="only-for-tests",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF="__main__",
    STATIC_URL="/static/",
    TIME_ZONE=os.environ["ZONE"],
    USE_THOUSAND_SEPARATOR=True,
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],  # the quickest
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "data.sqlite"}},
    INSTALLED_APPS=["__main__.Shop", *(f"django.contrib.{name}" for name in CONTRIB)],
    MIDDLEWARE=[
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
            "OPTIONS": {
                "context_processors": [
                    "django.template.context_processors.request",
                    "django.contrib.auth.context_processors.auth",
                    "django.contrib.messages.context_processors.messages",
                ]
            },
        }
    ],
    REST_FRAMEWORK={
        "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
        "PAGE_SIZE": 50,
    },
)
django.setup()


def routes():
    """What it imports can be imported only once Django is set up."""
    from django.contrib import admin
    from django.db import models
    from django.urls import path
    from rest_framework import generics, serializers

    class Product(models.Model):
        id = models.IntegerField(primary_key=True)
        name = models.TextField()
        note = models.TextField(null=True)
        maker = models.TextField()
        price = models.DecimalField(max_digits=8, decimal_places=2)
        stock = models.IntegerField()
        added = models.DateTimeField()

        class Meta:
            db_table, ordering = "product", ["-id"]

    class Serializer(serializers.ModelSerializer):
        class Meta:
            model, fields = Product, "__all__"

    admin.site.register(Product, list_display=[field.name for field in Product._meta.fields])
    api = generics.ListAPIView.as_view(queryset=Product.objects.all(), serializer_class=Serializer)
    return [path("admin/", admin.site.urls), path("api/products/", api)]


urlpatterns = routes()
call_command("migrate", verbosity=0)
call_command("createsuperuser", interactive=False, username="clerk", email="clerk@site.example")
run("127.0.0.1", int(os.environ["PORT"]), get_wsgi_application(), threading=True)
