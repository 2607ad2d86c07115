from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from scheduling.services.nodes.evictions import FIELD


class ConfirmsEvictions(forms.Form):
    """Its box is hidden until the service asks for a confirmation, and shows for as long as it is ticked."""

    confirm_evictions = forms.BooleanField(
        label=_("Go ahead, and evict those pods"), required=False, widget=forms.HiddenInput
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.order_fields([name for name in self.fields if name != FIELD])  # so that the box comes last

    def clean_confirm_evictions(self) -> bool:
        if self.cleaned_data[FIELD]:
            self.fields[FIELD].widget = forms.CheckboxInput()
        return self.cleaned_data[FIELD]

    def add_error(self, field: str | None, error: Any) -> None:
        if field == FIELD:
            self.fields[FIELD].widget = forms.CheckboxInput()
        super().add_error(field, error)
