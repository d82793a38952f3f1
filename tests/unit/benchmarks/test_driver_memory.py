from benchmarks.cluster import parse_peak_live_heap

GC_LOG = """\
[0.9s][info][gc] GC(0) Pause Young (Normal) (G1 Evacuation Pause) 900M->700M(1024M) 5.1ms
[3.2s][info][gc] GC(1) Pause Full (System.gc()) 800M->120M(400M) 80.0ms
[6.2s][info][gc] GC(2) Pause Full (System.gc()) 300M->95M(400M) 70.3ms
"""


def test_peak_live_heap_is_the_maximum_after_a_full_collection():
    assert parse_peak_live_heap(GC_LOG) == 120 << 20
