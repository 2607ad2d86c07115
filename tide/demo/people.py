import secrets
from dataclasses import dataclass, field

from scheduling.engine.messages import Message
from scheduling.models import Group, User
from scheduling.services.admin import groups, people, projects
from tide.accounts.services import invitations, users

GROUPS = {"Language": (3, None, 40_000), "Vision": (2, None, 20_000), "Science": (1, 48, None)}
GROUP_CLAIMS = {"/labs/vision": "Vision", "/labs/science": "Science"}  # from the identity provider's names
PROJECTS = {
    "segmentation": ("Vision", "applicant"),
    "video-models": ("Vision", "vision-lead"),
    "pretraining": ("Language", "language-lead"),
    "speech": ("Language", "speech-team"),
    "protein-folding": ("Science", "biology-lab"),
    "气象预报": ("Science", "climate-lab"),
}


@dataclass
class Cast:
    admin: User
    passwords: dict[str, str]
    leads: dict[str, User] = field(default_factory=dict)  # by project


def create() -> Cast:
    passwords = {name: secrets.token_urlsafe(9) for name in ("admin", "applicant")}

    def add(name: str, admin: bool = False) -> User:
        user = users.draft(name, passwords.get(name))
        users.add(user, how=Message("as_sample_data"), admin=admin)
        return user

    cast = Cast(add("admin", admin=True), passwords)
    for name, (weight, quota, budget) in GROUPS.items():
        groups.save(
            Group(), by=cast.admin, name=name, weight=weight, gpu_quota=quota, monthly_gpu_hours=budget
        )
    for project, (group, name) in PROJECTS.items():
        lead = cast.leads[project] = add(name)
        people.set_rights(lead, by=cast.admin, group=Group.objects.get(name=group), trusted=True)
        made = projects.create(project, by=lead)
        if name == "applicant":
            projects.add_member(made, cast.admin, by=lead)
    return cast


def give_addresses(cast: Cast) -> None:
    """Call this after the history is made, or a week of mail would be queued."""
    for user in (cast.admin, *cast.leads.values()):
        users.set_profile(user, time_zone=user.time_zone, email=f"{user.username}@example.org")


def invite_someone(cast: Cast) -> None:
    invitations.invite(by=cast.admin, invitee="Summer intern", group=Group.objects.get(name="Vision"))
