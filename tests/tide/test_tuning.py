import resource

from tide.tuning import one_stack_chunk


def test_calls_at_any_depth_of_a_request_map_no_new_memory():
    def descend(depth):
        for _ in range(1000 if depth else 0):
            descend(0)
        if depth:
            descend(depth - 1)

    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    one_stack_chunk(descend)(300)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 500
