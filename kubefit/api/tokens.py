"""Creates, checks and revokes API tokens. Only a hash is stored; a fast one is enough for 256 random bits."""

import hashlib
import secrets

from django.contrib.auth.models import User

from kubefit.simulator.store.models import Token


def create(user: User, note: str = "") -> str:
    public = secrets.token_hex(4)
    token = f"kubefit_{public}_{secrets.token_hex(32)}"
    Token.objects.create(id=public, digest=_digest(token), user=user, note=note)
    return token


def holder(token: str) -> User | None:
    found = Token.objects.select_related("user").filter(digest=_digest(token), user__is_active=True).first()
    return found.user if found else None


def revoke(token_or_id: str) -> bool:
    found = Token.objects.filter(id=token_or_id) | Token.objects.filter(digest=_digest(token_or_id))
    return bool(found.delete()[0])


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
