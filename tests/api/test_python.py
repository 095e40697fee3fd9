import ast
import asyncio
import inspect
import subprocess
import sys
import threading
from decimal import Decimal
from importlib import import_module

import pytest

import thresher

from support.site import product


def test_every_public_name_is_there_whatever_was_imported_first():
    code = """
import thresher.crawl.worker.loop, thresher
assert callable(thresher.run)
assert all(getattr(thresher, name) for name in thresher.__all__)
from thresher import run
assert callable(run)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_type_checkers_see_each_public_name_where_python_finds_it():
    tree = ast.parse(inspect.getsource(thresher))
    imports = next(node for node in tree.body if isinstance(node, ast.If)).body
    seen = {
        one.asname: getattr(import_module(node.module), one.name)
        for node in imports
        for one in node.names
    }
    assert seen == {name: getattr(thresher, name) for name in thresher.__all__}


def test_a_script_needs_no_main_guard(project, site):
    site.stock(2)
    script = project.folder / "script.py"
    script.write_text("import thresher\nprint(thresher.run('shop.yaml')['records']['created'])")
    project.source(site)
    assert subprocess.check_output([sys.executable, script], text=True) == "2\n"


def test_run_works_inside_a_running_loop_as_in_a_notebook(project, site):
    site.stock(1)
    source = thresher.load(project.source(site))

    async def cell():
        return thresher.run(source), await thresher.arun(source)

    first, second = asyncio.run(cell())
    assert (first.records.created, second.records.unchanged) == (1, 1)
    assert list(thresher.records("shop")) == [{"sku": "S1", "price": Decimal("1.00")}]


def test_a_cancelled_arun_is_resumed(project, site):
    site.stock(2)
    gate = threading.Event()
    site["/p/2"] = lambda request: gate.wait(60) and product("S2")
    source = project.source(site)

    async def cancel():
        task = asyncio.create_task(thresher.arun(source))
        while "/p/2" not in site.paths:
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel())
    gate.set()
    assert thresher.run(source).resumed
    assert len(project.prices()) == 2


def test_a_reader_keeps_to_one_publication(project, site, each_database):
    site.stock(2)
    source = project.source(site)
    thresher.run(source)
    rows = thresher.records(source)
    site["/p/2"] = product("S2", "9")
    thresher.run(source)
    assert [row["price"] for row in rows] == [1, 1]


def test_a_source_runs_by_name_after_its_file_has_gone(project, site):
    site.stock(1)
    source = project.source(site)
    thresher.run(source, home="elsewhere")
    source.unlink()
    assert thresher.run("shop", home="elsewhere").records.unchanged == 1
    assert not project.home.exists()
