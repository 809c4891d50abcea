"""What training may give for one target."""

from dagan_core.generators.plan import NoGenerators
from dagan_core.generators.trained import Generators
from dagan_core.paper import PaperGenerators

AnyGenerators = Generators | NoGenerators | PaperGenerators
