"""ASP.NET Web Forms on Mono, with two kinds of grid that are paged by postbacks."""

import shutil
from xml.etree import ElementTree

from support.application import Source
from support.product_table import ProductTable
from support.software import Debian


class WebForms(ProductTable):
    needs = (Debian("mcs", "mono-devel"),)
    sources = (Source("gridview", "^/gridview"), Source("datagrid", "^/datagrid"))

    def start(self):
        for page in (*self.assets.glob("*.aspx"), self.assets / "web.config"):
            shutil.copy(page, self.folder)
        (self.folder / "bin").mkdir()
        self.call("mcs", "-r:System.Web", "-out:bin/Server.exe", self.assets / "Server.cs")
        self.serve("mono", "bin/Server.exe", str(self.port))

    def save(self, *items):
        super().save(*items)
        self._write_for_the_pages()

    def remove(self, id):
        super().remove(id)
        self._write_for_the_pages()

    def reset(self):
        super().reset()
        self._write_for_the_pages()

    def _write_for_the_pages(self):
        root = ElementTree.Element("products")
        for row in self.sql("SELECT * FROM product ORDER BY id DESC"):
            values = {name: "" if value is None else str(value) for name, value in row.items()}
            ElementTree.SubElement(root, "product", values)
        ElementTree.ElementTree(root).write(self.folder / "products.new", encoding="utf-8")
        (self.folder / "products.new").replace(self.folder / "products.xml")


APPLICATION = WebForms
