"""An OpenID provider with one client and a few made-up people: the code flow, with PKCE.

It asks for a password although its people have no rights, because an admin may link their account to one.
"""

import base64
import hashlib
import secrets
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

import jwt
from aiohttp import web
from django.template.loader import render_to_string
from django.utils.crypto import constant_time_compare

PEOPLE = {"new-postdoc": "/labs/vision", "new-student": "/labs/science"}
SHEETS = ("tokens", "base", "layout", "cards", "buttons", "forms")
LIFE_S = 120  # of a code, and of the tokens that it is traded for


@dataclass(frozen=True)
class Grant:
    person: str
    asked: Mapping[str, str]
    expires_at: float

    @property
    def claims(self) -> dict[str, Any]:
        names = {"sub": self.person, "preferred_username": self.person}
        return names | {"email": f"{self.person}@example.org", "groups": [PEOPLE[self.person]]}


@dataclass
class Provider:
    issuer: str
    client_id: str
    client_secret: str
    callbacks: Collection[str]
    password: str
    site: str  # whose style sheets its page borrows
    codes: dict[str, Grant] = field(default_factory=dict)
    tokens: dict[str, Grant] = field(default_factory=dict)

    def app(self) -> web.Application:
        app = web.Application()
        app.add_routes(
            [
                web.get("/.well-known/openid-configuration", self._describe),
                web.get("/authorize", self._authorise),
                web.post("/authorize", self._authorise),
                web.post("/token", self._trade),
                web.get("/userinfo", self._tell),
                web.get("/keys", self._keys),
            ]
        )
        return app

    async def _describe(self, request: web.Request) -> web.Response:
        return web.json_response(
            {
                "issuer": self.issuer,
                "authorization_endpoint": f"{self.issuer}/authorize",
                "token_endpoint": f"{self.issuer}/token",
                "userinfo_endpoint": f"{self.issuer}/userinfo",
                "jwks_uri": f"{self.issuer}/keys",
                "response_types_supported": ["code"],
                "subject_types_supported": ["public"],
                "id_token_signing_alg_values_supported": ["HS256"],
                "token_endpoint_auth_methods_supported": ["client_secret_post"],
            }
        )

    async def _keys(self, request: web.Request) -> web.Response:
        """None is public: ID tokens are signed with the client's secret."""
        return web.json_response({"keys": []})

    async def _authorise(self, request: web.Request) -> web.Response:
        asked, form = request.query, await request.post()
        is_ours = asked.get("client_id") == self.client_id and asked.get("redirect_uri") in self.callbacks
        if not is_ours or not asked.get("code_challenge"):
            raise web.HTTPBadRequest(text="Begin at the demo's own sign-in page.")
        person = str(form.get("person"))
        if person in PEOPLE and constant_time_compare(str(form.get("password")), self.password):
            code = secrets.token_urlsafe()
            self.codes[code] = Grant(person, asked, time.time() + LIFE_S)
            answer = urlencode({"code": code, "state": asked.get("state", "")})
            raise web.HTTPSeeOther(f"{asked['redirect_uri']}?{answer}")
        values = {"people": PEOPLE.items(), "chosen": person, "is_wrong": bool(form)}
        policy = f"default-src 'none'; style-src {self.site}; img-src {self.site}; frame-ancestors 'none'"
        page = render_to_string("demo/provider.html", values | {"site": self.site, "sheets": SHEETS})
        return web.Response(text=page, content_type="text/html", headers={"Content-Security-Policy": policy})

    async def _trade(self, request: web.Request) -> web.Response:
        form = {name: str(value) for name, value in (await request.post()).items()}
        if not constant_time_compare(form.get("client_secret", ""), self.client_secret):
            return web.json_response({"error": "invalid_client"}, status=401)
        grant = self.codes.pop(form.get("code", ""), None)
        if not grant or grant.expires_at < time.time() or not _is_same_asker(grant.asked, form):
            return web.json_response({"error": "invalid_grant"}, status=400)
        token = secrets.token_urlsafe()
        self.tokens[token] = grant
        about = {
            "iss": self.issuer,
            "aud": self.client_id,
            "iat": int(time.time()),
            "exp": int(grant.expires_at),
        }
        identity = jwt.encode(grant.claims | about, self.client_secret, "HS256")
        return web.json_response({"access_token": token, "token_type": "Bearer", "id_token": identity})

    async def _tell(self, request: web.Request) -> web.Response:
        grant = self.tokens.get(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if not grant or grant.expires_at < time.time():
            raise web.HTTPUnauthorized
        return web.json_response(grant.claims)


def _is_same_asker(asked: Mapping[str, str], form: Mapping[str, str]) -> bool:
    digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
    challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
    return (challenge, form.get("redirect_uri")) == (asked["code_challenge"], asked["redirect_uri"])
