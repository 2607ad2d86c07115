from django import forms
from django.contrib import messages
from django.db.models import Count, Exists, OuterRef
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from hardware.phrases import Phrase
from scheduling.core import default_projects
from scheduling.core.access import full_members, profile_of
from scheduling.models import Group, Project, User
from scheduling.services.admin import projects
from scheduling.services.reports import audit_log
from scheduling.services.tasks import seats
from tide.accounts.services import users
from tide.common.fields import GpusInput
from tide.pages.support import (
    Request,
    SearchField,
    edit_view,
    merge_edits,
    paginate,
    posted,
    refusals_as_messages,
    refusals_on,
    render_page,
    succeed,
)

MAX_SUGGESTIONS = 500
MAX_EVENTS = 15


class Filters(forms.Form):
    q = SearchField(_("Name"))
    group = forms.ModelChoiceField(
        Group.objects.all(), label=_("Group"), required=False, empty_label=_("Any")
    )


class ProjectForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=100)
    group = forms.ModelChoiceField(
        Group.objects.all(), label=_("Group"), empty_label=None, help_text=_("Charged for its new work.")
    )
    student_gpus = GpusInput(
        label=_("GPUs for each student"),
        required=False,
        min_value=0,
        max_value=projects.MAX_STUDENT_GPUS,
        help_text=_("The most that a student's tasks hold at once in a reservation. 0 sets no limit."),
    )

    def clean_student_gpus(self) -> float | None:
        """An emptied field is 0. One that was not sent leaves the share as it is."""
        return (self.cleaned_data["student_gpus"] or 0) if "student_gpus" in self.data else None


class MemberForm(forms.Form):
    username = forms.CharField(
        label=_("Add someone"),
        max_length=150,
        widget=forms.TextInput({"list": "people", "placeholder": _("Username")}),
    )


def index(request: Request) -> HttpResponse:
    filters = Filters(request.GET)
    rows = (
        Project.objects.select_related("group")
        .annotate(size=Count("members"), mine=Exists(request.user.projects.filter(pk=OuterRef("pk"))))
        .order_by("-mine", "key")
    )
    if filters.is_valid():
        rows = rows.filter(name__icontains=filters.cleaned_data["q"])
        if group := filters.cleaned_data["group"]:
            rows = rows.filter(group=group)
    return render(request, "people/projects.html", {"page": paginate(request, rows), "filters": filters})


@edit_view
def edit(request: Request, pk: int | None = None) -> HttpResponse:
    project = None if pk is None else get_object_or_404(Project, pk=pk)
    if project:
        projects.require_member(request.user, project, Phrase("change it"))
    initial = (
        forms.model_to_dict(project, ["name", "group", "student_gpus"])
        if project
        else {"group": profile_of(request.user).group}
    )
    form = ProjectForm(posted(request), initial=initial)
    form.fields["group"].disabled = not request.user.is_superuser
    if not (project and _has_students(project)):
        del form.fields["student_gpus"]
    if project:
        merge_edits(form)
    if form.is_valid():
        with refusals_on(form):
            if project:
                projects.change(project, by=request.user, **form.cleaned_data)
            else:
                project = projects.create(by=request.user, **form.cleaned_data)
            return succeed(request, Phrase("Saved {name}.", name=project), "project", project.pk)
    return render(request, "people/project_form.html", {"form": form, "pk": pk, "name": initial.get("name")})


def _has_students(project: Project) -> bool:
    return project.is_class or project.students.exists()


def detail(request: Request, pk: int) -> HttpResponse:
    project = get_object_or_404(Project, pk=pk)
    if request.method == "POST":
        projects.require_member(request.user, project, Phrase("add members"))
    form = MemberForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            person = users.named(form.cleaned_data["username"])
            projects.add_member(project, person, by=request.user)
            return succeed(
                request,
                Phrase("{user} is a member of {project}.", user=person, project=project),
                "project",
                pk,
            )
    others = User.objects.filter(is_active=True).exclude(projects=project).order_by("username")
    may_manage = projects.may_manage(request.user, project)
    context = {
        "project": project,
        "members": full_members(project).order_by("username"),
        "may_manage": may_manage,
        "role": projects.role_of(request.user, project),
        "default": default_projects.stored(request.user),
        "form": form,
        "suggestions": others.values_list("username", flat=True)[:MAX_SUGGESTIONS],
        "history": project.events.filter(kind__in=audit_log.kinds_of("people")).select_related("actor")[
            :MAX_EVENTS
        ],
    }
    if may_manage and _has_students(project):
        taken = seats.of_project(project)
        running = sum(seat.is_running for seat in taken)
        context |= {
            "has_students": True,
            "seats": taken,
            "running": running,
            "held": (held := seats.next_date(project)),
            "is_asked": not held and seats.awaits_approval(project),
        }
    return render_page(request, "people/project.html", context, fragment="people/_class.html")


@require_POST
def make_default(request: Request, pk: int) -> HttpResponse:
    project, pinned = get_object_or_404(Project, pk=pk), "unpin" not in request.POST
    projects.set_default(request.user, project, pinned=pinned)
    outcome = project if pinned else Phrase("the project that you last named")
    return succeed(
        request, Phrase("Work that names no project goes to {project}.", project=outcome), "project", pk
    )


@require_POST
def remove_member(request: Request, pk: int, user_pk: int) -> HttpResponse:
    project, person = get_object_or_404(Project, pk=pk), get_object_or_404(User, pk=user_pk)
    with refusals_as_messages(request):
        projects.remove_member(project, person, by=request.user)
        messages.success(
            request, Phrase("{user} is no longer a member of {project}.", user=person, project=project)
        )
    return redirect("project", pk)
