import thresher
from thresher.api import scheduling

from support.reflowing import Shelf, causes, letters, published, stale


def test_workers_look_again_and_leave_a_gap(project, site, each_back_end, fleet):
    shelf = Shelf(site, "api")
    scheduling.add(shelf.source(project))
    shared = {"THRESHER_HOME": str(project.home)} if each_back_end == "embedded" else {}
    worker = fleet.start(**shared)
    assert fleet.run().status == "ok"

    shelf.before[5] = lambda: shelf.withdraw("A02")
    assert fleet.run().status == "ok"
    assert set(published()) >= set(shelf.skus)
    assert (fleet.run().status, published()) == ("ok", shelf.skus)

    shelf.faults[3] = '{"items": []}'
    site.seen.clear()
    summary = fleet.run()
    assert (summary.status, causes(summary), stale()) == ("partial", {"nothing"}, shelf.on(3))
    assert site.paths.count("/a?page=3") == 2
    assert (thresher.replay("shop").status, len(letters())) == ("partial", 1)

    shelf.faults.clear()
    assert (fleet.run().status, stale(), letters()) == ("ok", [], [])
    worker.stop()
