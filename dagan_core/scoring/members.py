"""The kinds of classifier that a model is made of."""

from .network import Network
from .sklearn_member import SklearnMember
from .trees import Trees

Member = Network | Trees | SklearnMember
MEMBERS: dict[str, type[Member]] = {member.kind: member for member in (Network, Trees, SklearnMember)}
