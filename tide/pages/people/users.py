from django import forms
from django.contrib import messages
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.core import ledger
from scheduling.core.access import profile_of, require_admin
from scheduling.models import Group, Project, User
from scheduling.services.admin import leavers
from scheduling.services.admin.people import charged_elsewhere
from tide.accounts import links
from tide.accounts.models import Invitation
from tide.accounts.services import invitations, passwords, users
from tide.pages.sign_in.forms import FullNameField
from tide.pages.support import (
    Request,
    SearchField,
    edit_view,
    merge_edits,
    paginate,
    posted,
    refusals_as_messages,
    refusals_on,
    sort,
    succeed,
)

ROLES = {
    "admins": Q(is_superuser=True),
    "approvers": Q(approverships__isnull=False),
    "trusted": Q(profile__trusted=True),
    "deactivated": Q(is_active=False),
}


class Filters(forms.Form):
    q = SearchField(_("Name"))
    group = forms.ModelChoiceField(
        Group.objects.all(), label=_("Group"), required=False, empty_label=_("Any")
    )
    role = forms.ChoiceField(
        label=_("Rights"),
        choices=[
            ("", _("Any")),
            ("admins", _("Admins")),
            ("approvers", _("Approvers")),
            ("trusted", _("Trusted")),
            ("deactivated", _("Deactivated")),
        ],
        required=False,
    )

    def apply(self, people: QuerySet[User]) -> QuerySet[User]:
        if not self.is_valid():
            return people.none()
        name = self.cleaned_data["q"]
        people = people.filter(Q(username__icontains=name) | Q(first_name__icontains=name))
        if group := self.cleaned_data["group"]:
            people = people.filter(Q(group_name=group.name))
        return people.filter(ROLES.get(self.cleaned_data["role"], Q())).distinct()


class RolesForm(forms.Form):
    full_name = FullNameField()
    group = forms.ModelChoiceField(
        Group.objects.all(),
        label=_("Group"),
        empty_label=None,
        help_text=_("Projects that they create are charged to it."),
    )
    approves = forms.ModelMultipleChoiceField(
        Pool.objects.all(),
        label=_("Approver of"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("Decides these pools' requests, and sees their purposes, commands and logs."),
    )
    urgent = forms.BooleanField(
        label=_("May use urgent priority"),
        required=False,
        help_text=_("Urgent tasks go first within their group, and never wait for cleaner electricity."),
    )
    trusted = forms.BooleanField(
        label=_("Trusted with local pools"),
        required=False,
        help_text=_(
            "Their commands run as the service's own account, which can read the database. "
            "Trusting someone is as good as making them an admin."
        ),
    )
    admin = forms.BooleanField(
        label=_("Admin"), required=False, help_text=_("May see and change everything, including these roles.")
    )


def index(request: Request) -> HttpResponse:
    filters = Filters(request.GET)
    people = (
        User.objects.annotate(group_name=Coalesce("profile__group__name", Value("default")))
        .select_related("profile")
        .prefetch_related("approverships__pool")
        .order_by("-is_active", "username")
    )
    page = paginate(
        request, sort(request, filters.apply(people), {"name": "username", "group": "group_name"})
    )
    return render(request, "people/users.html", {"page": page, "filters": filters})


@edit_view
def detail(request: Request, pk: int) -> HttpResponse:
    if request.method == "POST":
        require_admin(request.user, Phrase("change roles"))
    person = get_object_or_404(User, pk=pk)
    rights = profile_of(person)
    roles = {
        "group": rights.group,
        "approves": list(Pool.objects.filter(approvers__user=person)),
        "urgent": rights.may_use_urgent,
        "trusted": rights.trusted,
        "admin": person.is_superuser,
    }
    form = RolesForm(posted(request), initial=roles | {"full_name": person.full_name})
    merge_edits(form)
    if form.is_valid():
        with refusals_on(form), ledger.locked():
            users.set_full_name(person, form.cleaned_data.pop("full_name"), by=request.user)
            users.set_roles(person, by=request.user, **form.cleaned_data)
            return succeed(request, Phrase("Saved the name and roles of {user}.", user=person), "person", pk)
    return render(
        request,
        "people/user.html",
        {
            "left": request.user.is_superuser and leavers.left_behind(person),
            "charged_elsewhere": charged_elsewhere(person, rights.group),
            "person": person,
            "roles": roles,
            "form": form,
        },
    )


@require_POST
def deactivate(request: Request, pk: int) -> HttpResponse:
    with refusals_as_messages(request):
        users.deactivate(get_object_or_404(User, pk=pk), by=request.user)
        messages.success(request, Phrase("Deactivated. Their sessions, tokens and feeds have ended."))
    return redirect("person", pk)


@require_POST
def reactivate(request: Request, pk: int) -> HttpResponse:
    users.reactivate(get_object_or_404(User, pk=pk), by=request.user)
    return succeed(request, Phrase("Reactivated. They can sign in again, and need new tokens."), "person", pk)


@require_POST
@never_cache
def password_link(request: Request, pk: int) -> HttpResponse:
    person = get_object_or_404(User, pk=pk)
    link = links.absolute(request, passwords.reset_path(person, by=request.user))
    return render(request, "people/password_link.html", {"person": person, "link": link})


class InvitationForm(forms.Form):
    invitee = forms.CharField(
        label=_("Who is it for?"), max_length=100, help_text=_("A reminder that only admins see.")
    )
    group = forms.ModelChoiceField(
        Group.objects.all(), label=_("Group"), empty_label=None, initial=Group.default
    )
    project = forms.ModelChoiceField(
        Project.objects.all(), label=_("Project"), required=False, empty_label=_("None")
    )
    admin = forms.BooleanField(label=_("Make them an admin"), required=False)


@never_cache
def invite(request: Request) -> HttpResponse:
    require_admin(request.user, Phrase("invite people"))
    form, link = InvitationForm(posted(request)), ""
    if form.is_valid():
        with refusals_on(form):
            secret = invitations.invite(by=request.user, **form.cleaned_data)
            form, link = InvitationForm(), links.invitation(request, secret)
    waiting = Invitation.objects.open(timezone.now()).select_related("group", "project", "created_by")
    context = {"form": form, "link": link, "page": paginate(request, waiting.order_by("-pk"))}
    return render(request, "people/invitations.html", context)


@require_POST
def revoke_invitation(request: Request, pk: int) -> HttpResponse:
    if invitations.revoke(pk, by=request.user):
        messages.success(request, Phrase("Revoked. That link no longer works."))
    else:
        messages.warning(request, Phrase("That invitation had already been used or revoked, or had expired."))
    return redirect("invitations")
