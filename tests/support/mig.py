"""Machines whose boards are divided, as `nvidia-smi -q -x` describes them."""

from hardware.importers import nvidia_smi
from scheduling.services.nodes.merge import add_discovered

# An A100 of 80 GB: each profile's multiprocessors, copy engines and MiB.
PROFILES = {
    "1g.10gb": (14, 1, 9728),
    "1g.20gb": (14, 1, 19968),
    "2g.20gb": (28, 2, 19968),
    "3g.40gb": (42, 3, 40192),
    "4g.40gb": (56, 4, 40192),
    "7g.80gb": (98, 7, 80896),
}
SLICE = """<mig_device><index>{0}</index><gpu_instance_id>{0}</gpu_instance_id>
<compute_instance_id>0</compute_instance_id><device_attributes><shared>
<multiprocessor_count>{1}</multiprocessor_count><copy_engine_count>{2}</copy_engine_count>
</shared></device_attributes><fb_memory_usage><total>{3} MiB</total><used>12 MiB</used></fb_memory_usage>
</mig_device>"""
PROCESS = """<process_info><gpu_instance_id>{instance}</gpu_instance_id>
<compute_instance_id>0</compute_instance_id><pid>{pid}</pid><type>C</type>
<process_name>python</process_name><used_memory>{mib} MiB</used_memory></process_info>"""
BOARD = """<gpu id="00000000:{index:02}:00.0"><product_name>A100</product_name><uuid>GPU-{index}</uuid>
<mig_mode><current_mig>{mode}</current_mig></mig_mode><mig_devices>{slices}</mig_devices>
<fb_memory_usage><total>81920 MiB</total><used>{used} MiB</used></fb_memory_usage>
<power_readings><power_draw>280 W</power_draw></power_readings><processes>{processes}</processes></gpu>"""


def xml(*layouts, uses=()):
    """A layout is a board's profiles, or "" if it is whole. A use is a board, a slice, a pid and MiB."""
    boards = (
        BOARD.format(
            index=index,
            mode="Enabled" if layout else "Disabled",
            slices="".join(SLICE.format(at, *PROFILES[name]) for at, name in enumerate(layout.split())),
            used=sum(mib for board, *_, mib in uses if board == index),
            processes="".join(
                PROCESS.format(instance=instance, pid=pid, mib=mib)
                for board, instance, pid, mib in uses
                if board == index
            ),
        )
        for index, layout in enumerate(layouts)
    )
    return f"<nvidia_smi_log>{''.join(boards)}</nvidia_smi_log>"


def listing(*layouts):
    """As `nvidia-smi -L` prints them."""
    lines = []
    for index, layout in enumerate(layouts):
        lines.append(f"GPU {index}: A100 (UUID: GPU-{index})")
        for at, name in enumerate(layout.split()):
            lines.append(f"  MIG {name:<11} Device {at:2}: (UUID: MIG-own-{index}-{at})")
    return "\n".join(["", *lines, ""])


def described(text, name="dgx"):
    return nvidia_smi.describe(nvidia_smi.read_xml(text, name), name, name)


def divide(pool, *layouts, name="dgx"):
    """Import the machine, for the first time or again."""
    return add_discovered(pool.pk, [described(xml(*layouts), name)])
