from scheduling.services.nodes import GpuKind, regrouped


def like_gpus(count, model, **more):
    return regrouped([], [GpuKind(count, model, **more)])
