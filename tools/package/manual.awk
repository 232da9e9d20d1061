# Makes the manual page: fills in the version, and replaces the line @COMMANDS@ with what the
# program's --help says about each command.

function roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    return "\\&" text
}

# "  -x, --long ARG   what it does"
function entry(line) {
    sub(/^ +/, "", line)
    if (!match(line, /  +/))
        return print_text(line)
    print ".TP\n\\fB" roff(substr(line, 1, RSTART - 1)) "\\fR\n" roff(substr(line, RSTART + RLENGTH))
}

function print_text(line) {
    print line == "" ? ".PP" : roff(line)
}

# Entries that every command has are given once, under the first.
function describe(name,    help, line, heading, shown) {
    help = program " " name " --help"
    print ".SS " roff(name == "" ? "Fuzzing" : name)
    while ((help | getline line) > 0) {
        if (sub(/^Usage: /, "", line)) {
            print ".B " roff(line)
        } else if (line ~ /^[A-Z].*:$/) {
            heading = line
            shown = 0
        } else if (heading == "") {
            print_text(line)
        } else if (heading ~ /^Commands/) {
            if (split(line, words))
                commands[++count] = words[1]
        } else if (line != "" && !(heading ~ /^Help/ && name != "")) {
            repeated = (heading, line) in seen
            if (!shown++)
                print ".PP\n.I " roff(heading) (repeated ? "\nas for fuzzing." : "")
            if (!repeated)
                entry(line)
            if (heading ~ /^Target/)
                seen[heading, line] = 1
        }
    }
    if (close(help))
        exit 1
}

$0 == "@COMMANDS@" {
    describe("")
    for (i = 1; i <= count; i++)
        describe(commands[i])
    next
}

{
    sub(/@VERSION@/, version)
    print
}
