from rest_framework.test import APIClient

from tide.accounts.models import Token


def api(user=None):
    """A client that sends JSON with a new token of this user's."""
    client = APIClient(enforce_csrf_checks=True)
    client.default_format = "json"
    if user:
        client.credentials(HTTP_AUTHORIZATION=f"Bearer {Token.issue(user, 'tests')}")
    return client


def problem(response, status):
    """The body of a refusal, checked to be a problem document of this status."""
    assert response.status_code == status, response.content
    assert response["Content-Type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()
