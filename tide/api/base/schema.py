from typing import Any

from drf_spectacular import openapi

from tide.api.base.problems import Problem


class AutoSchema(openapi.AutoSchema):
    """Any operation may answer with a problem document."""

    def _get_response_bodies(self, direction: Any = "response") -> dict[str, Any]:
        problem = self.resolve_serializer(Problem, "response").ref
        refusal = {"description": "Refused", "content": {"application/problem+json": {"schema": problem}}}
        return {**super()._get_response_bodies(direction), "4XX": refusal}
