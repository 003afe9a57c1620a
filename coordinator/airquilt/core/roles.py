"""What a person or a token may do. Viewers read, editors also triage and plan, and admins do the rest."""

from typing import Literal, get_args

Role = Literal["viewer", "editor", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)  # Each may do all that those before it may.


def suffices(held: Role, needed: Role) -> bool:
    return ROLES.index(held) >= ROLES.index(needed)


def with_article(role: Role) -> str:
    return f"{'a' if role == 'viewer' else 'an'} {role}"
