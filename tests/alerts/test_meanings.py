"""What single values are taken to say."""

import pytest

from alerts.meanings import categories_in_name, phases_in, uses_in


@pytest.mark.parametrize(
    ("meanings", "values"),
    [
        (
            ["granted"],
            ["Pending Renewal", "Active - renewal application", "Vigente en trámite de renovación"],
        ),
        (
            ["granted"],
            ["Autorização Emitida", "Licence No 12", "Active, not suspended", "Valid, non-renewable"],
        ),
        (["application"], ["Não emitida", "Not issued", "Not yet granted", "Unlicensed", "Sem licença"]),
        (["application"], ["Pending approval", "Exploration Licence Application", "Application withdrawn"]),
        (["withdrawn"], ["No vigente", "No longer valid", "Not in force", "Nonaktif", "Not renewed"]),
        (["withdrawn"], ["Licença arquivada", "Lease surrendered"]),
        (["exploration"], ["Mining Exploration Licence", "Autorização de pesquisa"]),
        (["withdrawn", "granted"], ["Active - suspended", "Expired, renewal pending"]),
        (["application", "granted"], ["Renewal refused", "Active application"]),
        (["exploration", "granted"], ["Exploración y explotación"]),
        ([], ["Not cancelled", "En cours de validation", "Licence not found"]),
    ],
)
def test_phases(meanings, values):
    assert {value: phases_in(value) for value in values} == dict.fromkeys(values, meanings)


@pytest.mark.parametrize(
    ("meanings", "values"),
    [
        ([], ["Non-timber forest products", "No Maderable", "Manejo florestal não madeireiro", "Non-mining"]),
        (["logging"], ["Timber and non-timber", "Productos maderables", "Maderable y no maderable"]),
    ],
)
def test_uses(meanings, values):
    assert {value: uses_in(value) for value in values} == dict.fromkeys(values, meanings)


@pytest.mark.parametrize(
    ("meanings", "names"),
    [
        ([], ["Parque Rio Apa", "Rio Apa", "Apa River Reserve", "Parque da Floresta Nacional", "VI"]),
        (["sustainable"], ["APA Tapajós", "Apa do Rio Pardo", "Chico Mendes Extractive Reserve"]),
        (["indigenous"], ["TI Uaçá", "Parque Indígena do Xingu"]),
    ],
)
def test_designations_in_names(meanings, names):
    assert {name: categories_in_name(name) for name in names} == dict.fromkeys(names, meanings)
