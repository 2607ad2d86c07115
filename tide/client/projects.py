"""Projects, and classes: projects with students, a share for each, and a weekly reservation."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Optional, Union

from tide.client.errors import NotFound
from tide.client.records import Record, Task
from tide.client.tasks import Tasks


@dataclass(frozen=True)
class Project(Record):
    id: int
    name: str
    members: list[str]  # with its students
    students: list[str]
    student_gpus: float  # what each may hold at once in a reservation; 0 is no limit


@dataclass(frozen=True)
class Enrolled(Record):
    added: list[str]
    present: list[str]
    unknown: list[str]


@dataclass(frozen=True)
class Seat(Record):
    student: str
    is_running: bool
    tasks: list[int]  # running or waiting
    obstacle: str  # "no_account" or "untrusted", if they could run nothing
    has_left: bool  # and is listed until their tasks end


@dataclass(frozen=True)
class JoinLink(Record):
    id: int
    role: str
    uses_left: int
    expires_at: datetime
    creates_accounts: bool
    url: str = ""  # only when it has just been made


Which = Union[Project, int, str]


class Projects(Tasks):
    def project(self, project: Which) -> Project:
        """As it is now, by its id or its name."""
        return Project.read(self._http.get(self._project_path(project)))

    def set_up_class(
        self,
        name: str,
        *,
        pool: str,
        seats: int,
        gpus: int,
        weekday: str,
        start: str,
        end: str,
        weeks: Optional[int] = None,
        not_before: Optional[date] = None,
    ) -> Project:
        """A `weekday` is such as "tuesday", and a time "14:00". `raw["dates"]` has each date's fate."""
        when = {"weekday": weekday.lower(), "start": start, "end": end, "weeks": weeks}
        body = {"name": name, "pool": pool, "seats": seats, "gpus": gpus, **when}
        made = self._http.send(
            "POST", "projects/set-up-class", {**body, "not_before": not_before and str(not_before)}
        )
        return Project.read({**self.project(made["project"]).raw, **made})

    def set_share(self, project: Which, gpus: float) -> Project:
        """Tasks that are running keep what they have."""
        path = self._project_path(project)
        return Project.read(self._http.send("PATCH", path, {"student_gpus": gpus}, repeatable=True))

    def add_students(self, project: Which, roster: Union[str, Sequence[str]]) -> Enrolled:
        """User names or e-mail addresses, as a list or one on each line."""
        lines = [
            each for each in (roster.splitlines() if isinstance(roster, str) else roster) if each.strip()
        ]
        path = f"{self._project_path(project)}/add-students"
        return Enrolled.read(self._http.send("POST", path, {"roster": lines}, repeatable=True))

    def seats(self, project: Which) -> list[Seat]:
        return [Seat.read(each) for each in self._http.each(f"{self._project_path(project)}/seats")]

    def make_join_link(
        self, project: Which, *, uses: int, days: Optional[int] = None, role: str = "student"
    ) -> JoinLink:
        path = f"{self._project_path(project)}/make-join-link"
        return JoinLink.read(self._http.send("POST", path, {"uses": uses, "days": days, "role": role}))

    def join_links(self, project: Which) -> list[JoinLink]:
        return [JoinLink.read(each) for each in self._http.each(f"{self._project_path(project)}/join-links")]

    def revoke_join_link(self, project: Which, link: JoinLink) -> None:
        path = f"{self._project_path(project)}/revoke-join-link"
        self._http.send("POST", path, {"id": link.id}, repeatable=True)

    def join(self, link: str) -> Project:
        return Project.read(self._http.send("POST", "projects/join", {"link": link}))

    def open_notebook(self, project: Which) -> Task:
        """Yours in the project's present reservation. `wait_for_access` gives its link."""
        path = f"{self._project_path(project)}/open-notebook"
        return self.task(self._http.send("POST", path, repeatable=True)["task"])

    def _project_path(self, project: Which) -> str:
        if not isinstance(project, str):
            return f"projects/{project.id if isinstance(project, Project) else int(project)}"
        for found in self._http.each("projects", 1, name=project) if project else ():
            return f"projects/{found['id']}"
        raise NotFound(f"There is no project {project!r}.")
