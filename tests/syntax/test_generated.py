from hypothesis import given, settings
from hypothesis import strategies as st
from syntax.oracle import assert_same_tree, assert_same_verdict
from syntax.programs import damaged, programs, soups

many = settings(max_examples=3 * settings().max_examples)


@many
@given(programs())
def test_a_valid_program_gives_cpythons_tree(text):
    assert_same_tree(text)


@many
@given(damaged(programs()))
def test_a_damaged_program_gets_cpythons_verdict(text):
    assert_same_verdict(text)


@many
@given(soups, st.sampled_from(["%s", "f(%s)", "f'%s'", "f'{%s}'", "if a:\n  b\n%s", "def f(%s): pass"]))
def test_fragments_of_python_get_cpythons_verdict(soup, frame):
    assert_same_verdict(frame % soup)


@given(st.text(st.characters(exclude_characters="\r\ufeff")))
def test_any_text_gets_cpythons_verdict(text):
    assert_same_verdict(text)
