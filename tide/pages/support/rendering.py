from typing import Any

from django.forms import BoundField
from django.forms.renderers import TemplatesSetting


class PlainNumbers(BoundField):
    def value(self) -> Any:
        """A stored 1024.0 is shown as 1024."""
        value = super().value()
        return int(value) if isinstance(value, float) and value.is_integer() else value


class FormRenderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"
    bound_field_class = PlainNumbers
