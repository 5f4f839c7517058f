import sys

from jinja2 import Environment, FileSystemLoader

from auditloop.reports.template_cache import TemplateCache


def test_a_template_is_compiled_once_unless_it_changes_or_the_cache_is_unusable(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(sys, "pycache_prefix", None)
    compiled = []

    class Counting(Environment):
        def compile(self, source, *arguments, **options):
            compiled.append(source)
            return super().compile(source, *arguments, **options)

    def render(text):
        (tmp_path / "page.html").write_text(text)
        jinja = Counting(loader=FileSystemLoader(tmp_path), bytecode_cache=TemplateCache())
        return jinja.get_template("page.html").render(n=1)

    assert [render("a{{ n }}"), render("a{{ n }}"), render("b{{ n }}")] == ["a1", "a1", "b1"]
    assert len(compiled) == 2
    (cached,) = (tmp_path / "__pycache__").iterdir()
    whole = cached.read_bytes()
    for length in (0, 20, len(whole) - 5):
        cached.write_bytes(whole[:length])
        assert render("b{{ n }}") == "b1"
    cached.unlink()
    cached.parent.rmdir()
    cached.parent.touch()  # so that nothing can be written there
    assert render("b{{ n }}") == "b1"
