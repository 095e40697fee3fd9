"""A react-window list, which draws only the rows in sight and loads more as it is scrolled."""

import sys

from support.application import Source
from support.product_table import ProductTable
from support.software import CHROMIUM, Npm

PACKAGES = Npm(
    "react-window",
    "react-window@2.5.7",
    "react@19.3.1",
    "react-dom@19.3.1",
    "scheduler@0.28.0",
    "esbuild@0.28.2",
)


class ReactWindow(ProductTable):
    needs = (PACKAGES, CHROMIUM)
    sources = (Source("responses", "^/api/products"),)

    def start(self):
        modules = PACKAGES.folder / "node_modules"
        self.environment |= {"NODE_PATH": modules, "PORT": str(self.port)}
        options = ["--bundle", "--minify", "--jsx=automatic", "--outfile=list.js"]
        self.call(modules / ".bin/esbuild", self.assets / "list.jsx", *options)
        self.serve(sys.executable, self.assets / "server.py")


APPLICATION = ReactWindow
