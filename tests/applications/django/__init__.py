"""Django's admin and REST framework, over one table of products."""

from support.application import PASSWORD, Source
from support.items import ZONE
from support.product_table import ProductTable
from support.software import PyPI

PACKAGES = PyPI(
    "django", "django==5.2.20", "djangorestframework==3.18.3", "asgiref==3.14.0", "sqlparse==0.6.1"
)


class Django(ProductTable):
    needs = (PACKAGES,)
    sources = (
        Source("admin", r"^/admin/shop/product/(\?|$)"),
        Source("api", "^/api/products/"),
    )

    def start(self):
        self.environment |= {"PORT": str(self.port), "ZONE": ZONE.key}
        self.environment["DJANGO_SUPERUSER_PASSWORD"] = PASSWORD
        self.serve(PACKAGES.folder / "bin/python", self.assets / "server.py")

    def end_sessions(self):
        self.sql("DELETE FROM django_session")


APPLICATION = Django
