from typing import Any

from django import forms
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from hardware.phrases import Phrase
from scheduling.models import Cluster, Project
from tide.pages.support import EntriesField
from tide.pages.support.evictions import ConfirmsEvictions

EXAMPLE_TEMPLATE = """\
spec:
  runtimeClassName: nvidia
  imagePullSecrets:
    - name: registry
  containers:
    - resources:
        limits: {rdma/ib: 1}
"""


def code_box(rows: int, example: object) -> forms.Textarea:
    return forms.Textarea(
        {"rows": rows, "class": "mono", "placeholder": example, "spellcheck": "false", "translate": "no"}
    )


class LinesField(EntriesField):
    def __init__(self, example: str, **options: Any) -> None:
        super().__init__(widget=code_box(3, format_lazy(_("e.g. {example}"), example=example)), **options)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value


class ClusterForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=100)
    site = forms.CharField(
        label=_("Site"), max_length=100, help_text=_("Where it stands. A new name creates the site.")
    )
    context = Cluster._meta.get_field("context").formfield()
    in_cluster = Cluster._meta.get_field("in_cluster").formfield()
    node_grace_s = Cluster._meta.get_field("node_grace_s").formfield()


class PoolForm(ConfirmsEvictions):
    pool_name = forms.CharField(
        label=_("Pool"), max_length=100, help_text=_("A pool at the cluster's site. A new name creates one.")
    )
    node_selector = LinesField(
        "nvidia.com/gpu.present=true",
        label=_("New nodes join it if they have these labels"),
        help_text=_("One key=value per line. With none, it takes every node that no other pool selects."),
    )
    open_taints = LinesField(
        "experimental=true:NoSchedule",
        label=_("Taints that applicants may tolerate"),
        help_text=_(
            "One per line, as key, key=value or key=value:Effect. The pool's own need not be listed."
        ),
    )
    pod_template = forms.CharField(
        label=_("Pod template"),
        required=False,
        strip=False,
        widget=code_box(10, format_lazy("# {}\n{}", _("For example:"), EXAMPLE_TEMPLATE)),
        help_text=_("YAML that every pod here starts from: pull secrets, runtime class, RDMA and the like."),
    )

    def clean_node_selector(self) -> dict[str, str]:
        pairs = [line.partition("=") for line in self.cleaned_data["node_selector"]]
        labels = {key.strip(): value.strip() for key, _equals, value in pairs}
        if len(labels) < len(pairs):
            raise forms.ValidationError(Phrase("A node has one value for each key, so name each key once."))
        return labels


class NamespaceForm(forms.Form):
    project = forms.ModelChoiceField(Project.objects.all(), label=_("Project"))
    namespace = forms.CharField(
        label=_("Namespace"),
        max_length=63,
        help_text=_("It must exist, and have the role binding from deploy/kubernetes/project.yaml."),
    )
    volumes = LinesField(
        "datasets:/data:ro",
        label=_("Volumes"),
        help_text=_("A PersistentVolumeClaim per line, as claim:/path or claim:/path:ro."),
    )
    secrets = LinesField(
        "wandb",
        label=_("Secrets"),
        help_text=_(
            "A Secret per line: name gives its keys as variables, and name:/path gives them as files."
        ),
    )
