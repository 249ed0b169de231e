"""Slips of a hand that edits a model, which OpenSim would pass over in silence."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osimrl import InputError, Simulator
from osimrl.model.loader import LoadedModel
from osimrl.model.proofread import proofread


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<mass>11.777<", "<mass>11,777<", "<mass> of Body 'pelvis' holds '11,777'.*decimal point"),
        ("<mass>11.777<", "<mass>11.777 kg<", "holds 'kg', which is not a number"),
        ("<mass>11.777<", "<mass>-11.777<", "'-11.777', but cannot be negative"),
        ("<mass>11.777<", "<mass>11 777<", "takes 1 value"),
        ("<mass>11.777<", "<mass>5</mass><mass>11.777<", "<mass> appears twice"),
        (">-0.0707 0 0<", ">-0.0707 0<", "takes 3 values"),
        (">-0.0707 0 0<", ">-0,0707 0 0<", "decimal point"),
        ("length>0.0845<", "length>0<", "'abd_r' is '0', but must be positive"),
        ("<stiffness>1e8<", "<stiffness>1e8,5<", "holds '1e8,5'"),
        ("<locked>true<", "<locked>yes<", "not true or false"),
        ("max_isometric_force>", "max_isometric_froce>", "Did you mean <max_isometric_force>"),
        ("ForceSet", "Forceset", "Did you mean <ForceSet>"),
        ("Thelen2003Muscle", "Thelen2003Musle", "Did you mean <Thelen2003Muscle>"),
        ("<mass>11.777</mass>", "<mass>11.777</mas>", "not well-formed"),
        (">-0.0707 0 0<", ">-0.0707\xa00 0<", r"holds '-0.0707\\xa00'"),
        (">-0.0707 0 0<", ">nan 0 0<", "must be finite"),
        ("<mass>11.777<", "<mass>inf<", "must be finite"),
        ("<optimal_force>300<", "<optimal_force>(300)<", "not a number"),
        ("<optimal_force>300<", "<optimal_force><", "is empty"),
        ("<ForceSet ", '<ForceSet file="forces.xml" ', "from the file 'forces.xml'"),
    ],
)
def test_a_slip_is_refused_with_its_line(amputee, edited, old, new, message):
    line = amputee.read_text().partition(old)[0].count("\n") + 1

    with pytest.raises(InputError, match=rf"gait1415\+2\.osim, line {line}: .*{message}"):
        Simulator(edited(amputee, (old, new)))


def test_ordinary_habits_change_nothing(amputee, edited):
    path = edited(
        amputee,
        ("<?xml", "\ufeff<?xml"),
        ("<credits>", "<credits>Müller & Søn. "),
        ("<mass>11.777<", "<!-- was -- 12 --><mass>\t+1.1777E1 <"),
        (">-0.0707 0 0<", ">-.0707, 0, 0<"),
        name="modèle (copy).osim",
    )
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    controls = np.full(17, 0.1)

    assert np.array_equal(
        Simulator(path).step(controls, 0.01), Simulator(amputee).step(controls, 0.01)
    )


def test_no_real_model_is_refused_as_it_is_or_saved_anew(shared_data, tmp_path):
    paths = sorted((shared_data / "models").rglob("*.osim"))

    for path in paths:
        loaded = LoadedModel(path)
        loaded.model.printToXML(str(tmp_path / "saved.osim"))
        proofread(tmp_path / "saved.osim")
    assert len(paths) >= 10


def test_entities_are_not_resolved(tmp_path):
    (tmp_path / "secret.txt").write_text("hidden")
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "secret.txt").as_uri()}">]>'
    (tmp_path / "m.osim").write_text(f"{entity}<Model><gravity>&e;</gravity></Model>")

    with pytest.raises(InputError, match="holds '&e;'"):
        proofread(tmp_path / "m.osim")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<location_in_parent>-0.0707 ", "<location_in_parent>-0,0707 ", "decimal point"),
        ("<inertia_xx>0.1028<", "<inertia_xx>0,1028<", "<inertia_xx> of Body 'pelvis' holds"),
        ("location_in_parent>", "location_in_parnet>", "Did you mean <location_in_parent>"),
        ("CoordinateSet>", "CoordinatSet>", "Did you mean <CoordinateSet>"),
        ("max_isometric_force>", "max_iso_force>", "Did you mean <max_isometric_force>"),
        ("<default_value>0.91<", "<default_value>0,91<", "<default_value> of Coordinate"),
        ('Version="30000"', 'Version="10600"', "too old .* OpenSim 3.3"),
    ],
)
def test_a_slip_in_an_opensim_3_file_is_refused(shared_data, edited, old, new, message):
    with pytest.raises(InputError, match=rf"line \d+: .*{message}"):
        Simulator(edited(shared_data / "models/osim_rl/gait9dof18musc.osim", (old, new)))


def test_an_old_tag_counts_only_if_it_would_have_meant_something(amputee, edited):
    def with_tag(tag):
        return edited(amputee, ('name="vasti_r">', f'name="vasti_r">{tag}'))

    proofread(with_tag("<isDisabled>false</isDisabled><display_preference>4</display_preference>"))
    with pytest.raises(
        InputError, match=r"<isDisabled> .* is from OpenSim 3, and would be ignored"
    ):
        proofread(with_tag("<isDisabled>true</isDisabled>"))


@given(st.floats(1e-3, 1e4), st.sampled_from(["{:g}", "{:+.9E}", " {:f}\t", "{:.3e}", "00{:f}"]))
def test_a_number_is_accepted_in_any_notation_and_refused_with_a_comma(tmp_path_factory, x, form):
    path, text = tmp_path_factory.getbasetemp() / "notation.osim", form.format(x)
    model = "<Model><BodySet><objects><Body><mass>{}</mass></Body></objects></BodySet></Model>"

    path.write_text(model.format(text))
    assert proofread(path) == []
    path.write_text(model.format(text.replace(".", ",") if "." in text else f"{text},0"))
    with pytest.raises(InputError, match="decimal point"):
        proofread(path)
