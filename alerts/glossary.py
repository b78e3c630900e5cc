"""What agencies call fields and values in English, Portuguese, French, Spanish and Indonesian.

Patterns are searched for in folded text: lower case, no accents, one space between words. A Shapefile cuts
a field's name to ten letters, so many are only beginnings.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from alerts.layer_text import folded
from alerts.terms import Category, Phase
from alerts.vocabulary import Activity

_Meaning = TypeVar("_Meaning")


class Names(NamedTuple):
    likely: Sequence[str]
    """Likeliest first."""
    never: str = "(?!)"

    def among(self, fields: Sequence[str]) -> list[str]:
        plain = {field: _plain(field) for field in fields}
        found = (f for pattern in self.likely for f in fields if re.search(pattern, plain[f]))
        return [field for field in dict.fromkeys(found) if not re.search(self.never, plain[field])]


def _plain(field: str) -> str:
    """`anoCriacao` and `ANO_CRIA6` become words."""
    return folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", field).rstrip("0123456789"))


_NAME = r"(name|nome|nom|nombre|nomb|nama|nm)"
_OF_SOMETHING_ELSE = (
    r"\b(org|munic|mun\b|etni|undadm|prov|kab|kec|depart|dpto|distri|region|uf\b"
    r"|estado|state|country|pais|pays"
    r"|holder|owner|titular|propri|detent|pemeg|pemil|user|editor|file|layer|subs|bioma)"
)
NAME = Names(
    [
        rf"^({_NAME}|namobj)$",
        rf"^{_NAME} ",
        rf" {_NAME}$",
        r"^(nome|nombre|nama|denomin|label|title|titre|anp nomb)",
    ],
    never=_OF_SOMETHING_ELSE,
)
CASE_NUMBER = Names([r"^(n[ru]?m? )?(processo|expediente)$"])
"""Beside one of these, a plain name is that of the holder, whom an alert should not name."""
NUMBER = Names(
    [
        r"^((no|nr|num|numero) (sk|aut|lic|perm|tit)|(permit|licen[cs]e|title) (id|no|num))",
        r"^(code|codigo|permit|concession)$",
    ]
)

_BOOKKEEPING = r"\b(creat|edit|updat|atual|actual|ultim|modif|maj\b|plan|pgs|certif|amgt|amenag|download)"
_STARTS = (
    r"\b(start|begin|issued?\b|grant|effective|valid fro|date from|from date"
    r"|ini\b|inic|emis|outorg|expedi|debut"
    r"|date deb|attr|date deliv|octroi|otorg|desde|mulai|terbit|awal|(tgl|tanggal) (sk|izin))"
    r"|^(from$|startdate|validfrom|issuedate|d(a?ta?)inicio|datedebut)"
)
TITLE_START = Names([_STARTS], never=_BOOKKEEPING)
TITLE_END = Names(
    [
        r"\b(end\b|ends\b|until|expir|expr\b|exp date|valid (to|unt|til|thr)|date to"
        r"|to date|validade|venc|fim\b"
        r"|termin|fin\b|final\b|echea|caduc|hasta|akhir|berakh|habis|sampai|kadalu|kedalu)"
        r"|\b(dt|data?) val(id|idad?)?$"
        r"|^(to$|masa berlaku|(date|tgl) exp$|expdate"
        r"|enddate|validto|validuntil|d(a?ta?)(fim|venc|valid)|datefin)"
    ],
    never=f"{_BOOKKEEPING}|{_STARTS}",
)
# Narrower, since a wrong date here would silence a park. `created_date` is that of a row, not of a reserve.
DESIGNATION_START = Names(
    [
        r"^(status yr|valid from|start date|(ano|anio|annee|year|yr) ?(de )?(cria|crea|estab|desig)|gazett"
        r"|establish|(desig\w*|gaz) (date|year)"
        r"|(data|dt) ?(de )?cria|cria ano|date (de )?class)"
    ]
)
DESIGNATION_END = Names([r"^(valid (to|unt\w*)|end date)$"])
CUTOFF = Names([r"\bcut ?off|\b(data|dt|fecha) (de )?corte|\bbutoir"])
RADIUS = Names([r"^(radius|raio|rayon|radio|jari jari|buffer)( (m|km))?$"])
PHASE = Names(
    [r"\b(fase|phase|stage|etapa|tahap|kegiatan)", r"\b(statu|estatus|situa|estado|etat|state)"],
    never=r"\b(plan|amgt|amenag|certif|ccf|pay|pag|yr)",
)
CATEGORY = Names(
    [
        r"\b(grupo|group|protec)",
        r"\biucn|\buicn",
        r"\b(categ|cate\b|desig|sigla|fungsi)",
        r"\b(tipo|type|clas|jenis)",
    ]
)
USE = Names(
    [r"\b(activi|ativid|purpose|finalid|fase|tipo|type|jenis|categ|modalid|forest tit|commodity|komodit)"]
)
MINERAL = Names([r"^(subs|substanc\w*|sustanc\w*|minera(l|is|les|ls)|minerio)$"])

LAPSED = r"\b(expired?|expiree|expirad|vencid|echue?\b|berakhir|habis|kadaluarsa|kedaluwarsa)"
"""An end date, where there is one, says more than these do."""
_NOT = r"\b(not|no|non|nao|tidak|belum) "
PHASES = {
    Phase.APPLICATION: (
        rf"{_NOT}(yet )?(approv|approuv|aprov|aprob|grant|attrib|otorg|autori[sz]|disetujui)"
        r"|\b(applica|applied|pending|propos|propuest|requested|under review|reject"
        r"|refus|denied|requer|pedido"
        r"|em analise|indefer|disponibilidade|demande|en instance|en attente|rejet|en projet|solicit|tramite"
        r"|petitorio|denegad|rechaz|permohonan|pengajuan|usulan|pencadangan|dalam proses|ditolak)"
        r"|en cours d (attribution|instruction)"
    ),
    Phase.WITHDRAWN: (
        rf"{LAPSED}|{_NOT}(acti[fv]|ativ|aktif|valid|vigente|berlaku)"
        r"|\b(inacti[fv]|inativ|nonaktif|invalid|revok|revog|revoc|revoq|cancel|suspen|annul|anulad|withdrawn"
        r"|terminated|caduc|extin[tg]|cassad|resili|retire|abandon|degazett|dicabut|dibekukan)"
    ),
    Phase.EXPLORATION: r"\b(explorati|exploracion|prospec|pesquisa|recherche|eksplorasi)",
    Phase.GRANTED: (
        r"\b(acti[fv]|ativ[ao]|aktif|valid|vigente|en vigueur|granted|issued|approv|approuv|aprovad|aprobad"
        r"|designated|inscribed|established|conce[ds]|licen|lavra"
        r"|registro de extracao|autori[sz]|emitid|deferid"
        r"|otorgad|titulad|attribu|octroy|definiti|provisoire|exploita|explotacion|operasi|berlaku|terbit)"
    ),
}
CATEGORIES = {
    Category.STRICT: (
        r"^(pi|ia|ib|ii|iii|iv|ca|sm|tn)$|\b(protecao integral|strict|integrale|uso indirecto|intangible"
        r"|parna|esec|rebio|revis|national park|wilderness|nature reserve|wildlife (sanctuary|reserve)"
        r"|parque (nacional|estadual|natural municipal)|estacao ecologica|reserva biologica|monumento natural"
        r"|refugio de vida|santuario|parc national|reserve de faune|sanctuaire|taman nasional|cagar alam"
        r"|suaka margasatwa|hutan lindung)"
    ),
    Category.SUSTAINABLE: (
        r"^(us|v|vi|hp|hpt)$|\b(uso sustentavel|sustainable|uso sostenible"
        r"|uso directo|uso multiple|multiple use"
        r"|(utilisation|usage|gestion) durable|resex|rds|flona|flota|apa|arie|extra[ct]+ivista|extractive"
        r"|desenvolvimento sustentavel|floresta (nacional|estadual)|protecao ambiental|reserva comunal"
        r"|manejo integrado|protected landscape|paysage protege|reserve communautaire|hutan produksi)"
    ),
}
USES = {
    Activity.MINING: (
        r"\b(mining|miner(a|ia|acao|o)\b|minier|lavra|garimp|quarry|carriere|tambang|pertambangan)"
    ),
    Activity.PLANTATION: (
        r"\b(plantation|plantacion|oil palm|palmier|palma|dende|sawit|perkebunan|hti|hutan tanaman)"
    ),
    Activity.LOGGING: (
        r"\b(logging|timber|vente de coupe|ufa|exploitation forestiere|manejo florestal|pmfs|madeir|maderable"
        r"|aprovechamiento forestal|hph|iuphhk ha)\b"
    ),
    Activity.CLEARING: (
        r"\b(land clearing|supressao|asv|uso alternativo|defrichement|desmonte|desbosque|ipk)\b"
    ),
}
COMES_WITH = {
    Activity.MINING: (Activity.LOGGING, Activity.INFRASTRUCTURE),
    Activity.PLANTATION: (Activity.LOGGING, Activity.INFRASTRUCTURE),
    Activity.LOGGING: (Activity.INFRASTRUCTURE,),
}
"""A title that was only guessed to be for one thing is also taken to allow the work that goes with it."""


def meanings_of(value: str, patterns: Mapping[_Meaning, str]) -> list[_Meaning]:
    """In the order of `patterns`."""
    return [meaning for meaning, pattern in patterns.items() if re.search(pattern, folded(value))]
