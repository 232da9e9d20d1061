#include "fuzz/crash/dialogue.h"

#include <arpa/inet.h>
#include <string.h>

#include "forkserver/common/messages.h"
#include "forkserver/server/conversation.h"
#include "fuzz/crash/report_fields.h"
#include "util/alloc.h"
#include "util/text.h"

#define SHOWN_LIMIT 24 /* lines of one turn */
#define LINE_WIDTH  92

/* In Perl, which every system has, and which takes one line. It waits for the server to start, and
 * after each message for the answer to end. A refused datagram shows only once it is sent. */
#define CLIENT_SCRIPT                                                                              \
    "$| = 1; $SIG{PIPE} = \"IGNORE\"; undef $/; @messages = unpack \"(V/a)*\", %s; "               \
    "TRY: for (1..300) { select undef, undef, undef, 0.1; socket S, AF_%s, SOCK_%s, 0; %s"         \
    "connect S, %s or next; vec($set = \"\", fileno S, 1) = 1; "                                   \
    "for $i (0..@messages) { while (select $ready = $set, undef, undef, 0.5) { "                   \
    "$size = sysread S, $answer, 65536; next TRY if $i == 1 && !defined $size && "                 \
    "$!{ECONNREFUSED}; "                                                                           \
    "$size or last; print $answer =~ s/[^ -~\\n]/./gr } "                                          \
    "send S, $messages[$i], 0 if $i < @messages } last } close S; sleep 1"

/* Starts the server, with a standard input that never ends, and the client beside it. A server may
 * detach, and keep quiet about a child that has crashed. So all its processes are traced (call 101,
 * with PTRACE_TRACEME, PTRACE_SETOPTIONS and PTRACE_CONT), which also ends them with the script. */
#define WATCH_SCRIPT                                                                               \
    "pipe R, W; $server = fork or do { open STDIN, \"<&R\"; syscall 101, 0, 0, 0, 0; "             \
    "exec @ARGV; die \"$ARGV[0]: $!\\n\" }; wait; syscall 101, 0x4200, $server, 0, 0x10001e; "     \
    "syscall 101, 7, $server, 0, 0; $client = fork or do { %s; exit }; "                           \
    "while (($pid = waitpid -1, 1 << 30) != $client) { $status = ${^CHILD_ERROR_NATIVE}; "         \
    "$signal = $status & 127; $code = $status >> 8; "                                              \
    "if ($signal == 127) { syscall 101, 7, $pid, 0, $code > 255 || $code == 19 ? 0 : $code } "     \
    "elsif (grep $_ == $signal, 4..8, 11, 31) { kill 9, $client; "                                 \
    "warn \"\\nprocess $pid of the server died of signal $signal\\n\"; exit 128 + $signal } "      \
    "else { $result ||= $code } } exit $result"

/* With the escapes of C and Perl, so that it is ASCII on one line. */
static json_t *escaped(struct bytes bytes)
{
    AUTO_FREE char *text = alloc_zeroed(bytes.size + 1, strlen("\\xff"));
    char *end = text;
    for (size_t i = 0; i < bytes.size; i++) {
        static const char specials[] = "\r\n\t\\\"", letters[] = "rnt\\\"";
        uint8_t byte = bytes.data[i];
        const char *special = byte ? strchr(specials, byte) : NULL;
        if (special)
            end += sprintf(end, "\\%c", letters[special - specials]);
        else
            end += sprintf(end, byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
    }
    return json_string(text);
}

static json_t *address_of(const struct launch *launch, const struct socket *socket)
{
    struct address address = address_reached(&socket->local);
    const char *type = socket->type == SOCK_STREAM ? "STREAM"
                       : socket->listens           ? "SEQPACKET"
                                                   : "DGRAM";
    if (address.any.sa_family == AF_UNIX) {
        const char *path = launch_real_path(launch, address.local.sun_path);
        struct bytes name = {(const uint8_t *)path,
                             *path ? strlen(path) : address.size - sizeof(sa_family_t)};
        return json_pack("{ssssso}", "family", "UNIX", "type", type, "host", escaped(name));
    }
    bool is_v4 = address.any.sa_family == AF_INET;
    char host[INET6_ADDRSTRLEN];
    inet_ntop(address.any.sa_family, is_v4 ? (void *)&address.v4.sin_addr : &address.v6.sin6_addr,
              host, sizeof host);
    return json_pack("{sssssssi}", "family", is_v4 ? "INET" : "INET6", "type", type, "host", host,
                     "port", address_port(&address));
}

json_t *dialogue_record(const struct plain *plain)
{
    struct conversation *conversation = conversation_of(&plain->launch);
    if (!conversation || !conversation->service)
        return NULL;
    json_t *dialogue = address_of(&plain->launch, conversation->service), *turns = json_array();
    array_each (turn, &conversation_transcript(conversation)->turns)
        json_array_append_new(turns,
                              json_pack("{sssosI}", "from", turn->is_clients ? "client" : "server",
                                        "text", escaped((struct bytes){turn->data, turn->kept}),
                                        "size", (json_int_t)turn->size));
    json_object_set_new(dialogue, "turns", turns);
    json_object_set_new(dialogue, "emulated", json_boolean(!conversation->emulation.sockets.real));
    if (!messages_are_whole(plain->input))
        json_object_set_new(dialogue, "session", escaped(conversation->messages));
    return dialogue;
}

/* How much of the escaped `text` goes on one line. */
static size_t line_length(const char *text)
{
    size_t length = 0;
    for (bool ended = false; text[length] && length < LINE_WIDTH && !ended;) {
        const char *next = text + length;
        ended = next[0] == '\\' && next[1] == 'n';
        length += strnlen(next, next[0] != '\\' ? 1 : next[1] == 'x' ? strlen("\\xff") : 2);
    }
    return length;
}

static void print_turn(FILE *out, const json_t *turn)
{
    char mark = strcmp(crash_report_string(turn, "from"), "client") == 0 ? '>' : '<';
    const char *text = crash_report_string(turn, "text");
    for (int line = 0; line < SHOWN_LIMIT && (*text || !line); line++) {
        int length = (int)line_length(text);
        fprintf(out, "  %c %.*s\n", line ? ' ' : mark, length, text);
        text += length;
    }
    if (*text)
        fprintf(out, "    ... (%lld bytes in all)\n", crash_report_number(turn, "size"));
}

void dialogue_print(FILE *out, const json_t *dialogue)
{
    if (!dialogue)
        return;
    const json_t *port = json_object_get(dialogue, "port"), *turn;
    fprintf(out, "\nConversation with %s", crash_report_string(dialogue, "host"));
    if (port)
        fprintf(out, ", %s port %lld",
                strcmp(crash_report_string(dialogue, "type"), "DGRAM") ? "TCP" : "UDP",
                json_integer_value(port));
    fputs(crash_report_flag(dialogue, "emulated") ? " (emulated):\n" : ":\n", out);
    size_t i;
    json_array_foreach(json_object_get(dialogue, "turns"), i, turn)
    {
        print_turn(out, turn);
    }
}

/* An escaped text as a string of the script. The caller frees it. */
static char *literal(const char *text)
{
    char *quoted = alloc_zeroed(strlen(text) + 1, strlen("\\xff")), *end = stpcpy(quoted, "\"");
    for (; *text; text++)
        end += sprintf(end, strchr("'$@", *text) ? "\\x%02x" : "%c", *text);
    stpcpy(end, "\"");
    return quoted;
}

char *dialogue_replay(const json_t *dialogue, const char *server, const char *input)
{
    const char *family = crash_report_string(dialogue, "family");
    json_int_t port = crash_report_number(dialogue, "port");
    AUTO_FREE char *host = literal(crash_report_string(dialogue, "host"));
    AUTO_FREE char *address =
        port ? alloc_format("pack_sockaddr_in%s(%lld, inet_pton(AF_%s, %s))",
                            strcmp(family, "INET6") ? "" : "6", port, family, host)
             : alloc_format("pack_sockaddr_un(%s)", host);
    AUTO_FREE char *data = json_object_get(dialogue, "session")
                               ? literal(crash_report_string(dialogue, "session"))
                               : alloc_format("scalar <STDIN>");
    AUTO_FREE char *client =
        alloc_format(CLIENT_SCRIPT, data, family, crash_report_string(dialogue, "type"),
                     port ? "" : "bind S, pack \"S\", AF_UNIX; ", address);
    AUTO_FREE char *script = alloc_format(WATCH_SCRIPT, client);
    AUTO_FREE char *word = text_shell_word(script);
    return alloc_format("perl -MSocket=:all -e %s -- %s < %s", word, server, input);
}
