"""Command lines with the flags of the released manual, and a folder to run them in."""

import json
import shutil

from tests.released.recordings import RELEASED

READING = (
    "--format csv --delimiter comma --encoding utf-8 --decimal point --date-order ymd "
    "--skip-lines 0 --na-values NA,? --skip-bad-rows"
)
WORKBOOK = "small.xlsx --sheet 1 --no-header"
SETTINGS = (
    "--kind age=numeric(bins=4) --m 2 --p pooled --priors uniform --missing value "
    "--pair colour age --max-samples 100 --seed 1 --weight copies"
)
CUTOFFS = "--spam-cutoff 0.9 --ham-cutoff 0.2"

# These need only be accepted. Each word after `<` names the file on standard input.
ACCEPTED = {
    "version": "--version",
    "help": "--help",
    "help-short": "-h",
    "demo": "demo",
    "train": f"train small.csv --target plan --output new.tally --jobs 1 {SETTINGS} {READING}",
    "train-short": f"train {WORKBOOK} -t column4 -o new.tally -j 1 --plain",
    "train-pairs": "train - -t plan -o new.tally --pairs 0 < small.csv",
    "train-like": "train small.csv --like small.tally -o new.tally",
    "predict": f"predict small.tally small.csv --output new.parquet --raw --jobs 1 {READING}",
    "predict-short": f"predict headless.tally {WORKBOOK} -o new.jsonl -j 1",
    "show": "show small.tally --limit 2",
    "explain": f"explain small.tally small.csv --row 2 {READING}",
    "explain-workbook": f"explain headless.tally {WORKBOOK} --row 1",
    "evaluate": f"evaluate small.csv --target plan --folds 2 --jobs 1 {SETTINGS} {READING}",
    "evaluate-short": f"evaluate {WORKBOOK} -t column4 -j 1 --plain",
    "evaluate-pairs": "evaluate small.csv -t plan --folds 2 --pairs 0",
    "audit": f"audit small.csv --target plan --tolerance 0.05 --tuned {SETTINGS} {READING}",
    "audit-short": f"audit {WORKBOOK} -t column4 --plain",
    "audit-pairs": "audit small.csv -t plan --tuned --pairs 0",
    "audit-model": "audit small.csv --model small.tally",
    "report": f"report small.tally small.csv --output new.html --weight copies {READING}",
    "report-short": f"report headless.tally {WORKBOOK} -o new.html --target column4 --no-audit",
    "learn": f"learn small.tally small.csv --target plan --weight copies --jobs 1 {READING}",
    "learn-short": f"learn headless.tally {WORKBOOK} -t column4 -j 1",
    "unlearn": f"unlearn small.tally small.csv --target plan --weight copies --jobs 1 {READING}",
    "unlearn-short": f"unlearn headless.tally {WORKBOOK} -t column4 -j 1",
    "merge": "merge small.tally small.tally --output new.tally",
    "merge-short": "merge small.tally small.tally -o new.tally",
    "sql": "sql small.tally --table shop.customers --keep id --output new.sql",
    "sql-short": "sql small.tally --table customers -o new.sql",
    "mail-learn": "mail learn --as spam --db new.db spam.mbox",
    "mail-learn-input": "mail --db new.db learn --as ham < new.eml",
    "mail-unlearn": "mail unlearn --db tallybayes.db spam.mbox",
    "mail-explain": f"mail explain --db tallybayes.db --top 3 {CUTOFFS} new.eml",
    "mail-tokens": "mail tokens --db tallybayes.db new.eml",
    "mail-stats": "mail stats --db tallybayes.db",
    "mail-evaluate": f"mail evaluate --db new.db --spam spam.mbox --ham ham.mbox {CUTOFFS}",
    "mail-export": "mail export --db tallybayes.db new.jsonl",
    "mail-export-output": "mail export --output new.jsonl",
    "mail-export-short": "mail export -o new.jsonl",
    "mail-import": "mail import --db new.db backup.jsonl",
    "mail-classify": f"mail classify --json --db tallybayes.db {CUTOFFS} new.mbox",
}
DIALECTS = "bigquery databricks duckdb mysql postgres redshift snowflake spark sqlite trino"
for dialect in DIALECTS.split():
    ACCEPTED[f"sql-{dialect}"] = f"sql small.tally --table customers --dialect {dialect}"

# These must keep the keys that the manual lists.
JSON = {
    "show": "show tuned-mixed.tally --json",
    "show-gaussian": "show gaussian.tally --json",
    "explain": "explain tuned-mixed.tally colour=mauve age=40 note=refund --json",
    "evaluate": "evaluate small.csv -t plan --plain --json",
    "evaluate-model": "evaluate small.csv --model small.tally --json",
    "audit": "audit sensors.csv -t state --json",
}

# These must keep their columns, and all cells but the reasons, which may be reworded.
PREDICT = {
    "plain": "predict pairs.tally test.csv",
    "tuned": "predict tuned-table.tally test.csv",
    "text": "predict tuned-mixed.tally test.csv",
    "keep": "predict dates.tally test.csv --keep colour --keep plan",
    "costs": "predict pairs.tally test.csv --cost gold basic 5 --min-probability 0.6",
    "reasons": "predict tuned-table.tally test.csv --reasons 2",
}

# Models that the command trains: its arguments, and a file too short to show how it is written.
TRAINED = {
    "german": (
        "german.csv -t grade --encoding cp1252 --skip-lines 1 --na-values=-999",
        "german-new.csv",
    ),
    "bare": ("bare.txt -t column1 --no-header --delimiter bar", "bare-new.txt"),
}

# Programs read what these print, so it must stay as it is.
MAIL = {
    "filter": f"mail filter --db tallybayes.db {CUTOFFS} < new.eml",
}
BOGOFILTER = {
    "classify": "< new.eml",
    "learn-spam": "-s < new.eml",
    "learn-ham": "-n < new.eml",
    "move-to-ham": "-Sn < new.eml",
    "move-to-spam": "-Ns < new.eml",
    "long-to-ham": "--unregister-spam --register-ham < new.eml",
    "long-to-spam": "--unregister-nonspam --register-spam < new.eml",
    "deliver": "-u -e -p < new.eml",
    "long-deliver": "--update-as-scored --ham-true --passthrough --spam-header-name=X-S < new.eml",
    "files": "-p -I new.eml -O out.eml -d .",
    "long-files": "-p --input-file=new.eml --output-file=out.eml --bogofilter-dir=.",
    "mbox": "-M -v -o 0.9,0.2 < new.mbox",
    "long-mbox": "--classify-mbox --verbosity --spam-cutoff=0.9 --ham-cutoff=0.2 < new.mbox",
    "paths": "-t -B new.eml",
    "long-paths": "--terse --classify-files new.eml",
    "paths-on-input": "-T -b < paths.txt",
    "long-paths-on-input": "--fixed-terse-format --classify-stdin < paths.txt",
    "score": "-TT < new.eml",
    "ignored": "-C -D -H -l -q -U -c none -E 1 -k 1 -L tag -m 0.1 -x a -y 0 < new.eml",
    "long-ignored": (
        "--no-config-file --use-syslog --quiet --config-file=none --user-config-file=none "
        "--syslog-tag=tag --unicode=yes --charset-default=utf-8 --db-cachesize=1 "
        "--db-transaction=no --db-log-autoremove=no --timestamp=no --timestamp-date=0 "
        "--min-dev=0.1 --robs=0.1 --robx=0.5 --ns-esf=1 --sp-esf=1 --no-header-tags "
        "--block-on-subnets=no --min-token-len=3 --max-token-len=30 --max-multi-token-len=30 "
        "--multi-token-count=1 --replace-nonascii-characters=no --stats-in-header=no "
        "--token-count=0 --token-count-min=0 --token-count-max=0 < new.eml"
    ),
}


def prepare(folder):
    """Copy in the files that the lines name, and give the variables to run them with."""
    shutil.copytree(RELEASED / "inputs", folder, dirs_exist_ok=True)
    shutil.copytree(RELEASED / "format_1" / "mail", folder, dirs_exist_ok=True)
    for name in "dates", "gaussian", "pairs", "tuned-mixed", "tuned-table":
        shutil.copy(RELEASED / "format_1" / "models" / f"{name}.tally", folder)
    return {"TALLYBAYES_DB": str(folder / "tallybayes.db"), "BOGOFILTER_DIR": str(folder)}


def split(line):
    """Give a line's arguments, and the name of the file on its standard input."""
    arguments, _, source = line.partition("<")
    return arguments.split(), source.strip() or "empty.txt"


def json_keys(output):
    """List the path to every key in a JSON document, such as "terms[].column"."""
    found = set()

    def visit(value, path):
        if isinstance(value, dict):
            for key, item in value.items():
                found.add(f"{path}.{key}")
                visit(item, f"{path}.{key}")
        elif isinstance(value, list):
            for item in value:
                visit(item, f"{path}[]")

    visit(json.loads(output), "")
    return sorted(path.removeprefix(".") for path in found)
