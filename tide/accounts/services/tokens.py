from hardware.phrases import Phrase
from scheduling.core import events, ledger
from scheduling.core.validation import require_name
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, NotFound
from scheduling.models import EventKind, User
from tide.accounts.models import Token

MAX_TOKENS = 50


def issue(user: User, name: str) -> str:
    """Create an API token, and return its secret. Only a digest is stored."""
    require_name("name", name)
    with ledger.locked():
        if not User.objects.filter(pk=user.pk, is_active=True).exists():
            raise Conflict(Phrase("{user} is deactivated. An admin can reactivate them.", user=user))
        if user.tokens.filter(revoked_at=None).count() >= MAX_TOKENS:
            raise Conflict(
                Phrase(
                    "{user} already has {most} tokens. Revoke one under My account first.",
                    user=user,
                    most=MAX_TOKENS,
                )
            )
        events.record(EventKind.PEOPLE_CHANGED, None, Message("token_created", user=user), by=user, note=name)
        return Token.issue(user, name)


def revoke(user: User, token_id: int) -> Token:
    with ledger.locked() as now:
        token = user.tokens.filter(pk=token_id).first()
        if token is None:
            raise NotFound(Phrase("You have no such token."))
        if token.revoked_at is None:
            token.revoked_at = now
            token.save(update_fields=["revoked_at"])
            events.record(
                EventKind.PEOPLE_CHANGED, None, Message("token_revoked", user=user), by=user, note=token.name
            )
        return token
