"""Django's admin, for plain configuration. Whatever touches capacity or rights goes through a service."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.utils.translation import gettext_lazy as _

from hardware.models import Site
from hardware.phrases import Phrase, marked
from scheduling.core import events, ledger
from scheduling.engine.messages import Message
from scheduling.errors import Forbidden
from scheduling.models import EventKind
from tide.pages.support import edit_view, merge_edits

# Django's admin says these, and its own Chinese catalogue lacks them.
LACKING = marked("Model name"), marked("Add link"), marked("Change or view list link")


class ConfigurationSite(admin.AdminSite):
    site_header = site_title = "Compute Tide"
    index_title = _("Configuration")
    enable_nav_sidebar = False

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active and getattr(request.user, "is_superuser", False)

    @method_decorator(login_not_required)
    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """There is one way in, with one limit on attempts."""
        if self.has_permission(request):
            return redirect("admin:index")
        if request.user.is_authenticated:
            raise Forbidden(Phrase("Only an admin may change the configuration."))
        return redirect_to_login(reverse("admin:index"))

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return redirect("account")


class EditForm(forms.ModelForm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if self.instance.pk:
            merge_edits(self)


class AuditedAdmin(admin.ModelAdmin):
    """Puts each change on the audit log."""

    actions = None
    form = EditForm

    def change_view(self, request: Any, *args: Any, **options: Any) -> HttpResponse:
        return edit_view(super().change_view)(request, *args, **options)

    def save_model(self, request: Any, obj: Model, form: Any, change: bool) -> None:
        with ledger.locked():
            obj.save()
            self._record(request, "row_changed" if change else "row_added", obj, form.changed_data)

    def delete_model(self, request: Any, obj: Model) -> None:
        with ledger.locked():
            obj.delete()
            self._record(request, "deleted", obj)

    def _record(self, request: Any, code: str, obj: Model, fields: Sequence[str] = ()) -> None:
        name = Message("because", what=obj, reason=fields) if fields else obj
        message = Message(code, kind=obj._meta.verbose_name, name=name)
        events.record(EventKind.SETTINGS_CHANGED, None, message, by=request.user)


site = ConfigurationSite()
site.register(Site, AuditedAdmin, fields=["name", "region", "pue"], list_display=["name", "region", "pue"])
