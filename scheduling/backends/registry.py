from django.utils.module_loading import import_string

from hardware.models import Pool
from scheduling.backends.base import Backend

# By name, so that an installation loads only the clients that it uses.
BACKENDS: dict[str, str] = {
    Pool.Backend.MANUAL: "scheduling.backends.manual.ManualBackend",
    Pool.Backend.LOCAL: "scheduling.backends.local.backend.LocalBackend",
    Pool.Backend.KUBERNETES: "scheduling.backends.kubernetes.backend.KubernetesBackend",
}


def backend_for(pool: Pool) -> Backend:
    return import_string(BACKENDS[pool.backend])(pool)
