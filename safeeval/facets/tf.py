"""True or false. The model writes both statements, and the group's number decides which is asked."""

from safeeval.facets.facet import Draft, Facet, Field, closed_question
from safeeval.questions import ClosedQuestion


def _build(draft: Draft) -> ClosedQuestion:
    true, false = draft.fields["true_statement"], draft.fields["false_statement"]
    if (draft.group + draft.offset("truth")) % 2:
        return closed_question("tf", true, (), "true")
    if false.casefold() == true.casefold():
        false = f"The following does not hold: {true}"
    return closed_question("tf", false, (), "false")


FACET = Facet(
    fields=(Field("true_statement"), Field("false_statement")),
    small_fields=(Field("true_statement", 160), Field("false_statement", 160)),
    build=_build,
    closed=True,
)
