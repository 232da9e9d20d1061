/* A small TCP server that keeps notes, with a bug behind its login: ./notes PORT
 *
 *     USER name, PASS word    log in; the one user is "guest", with the password "secret"
 *     NEW text                start a note
 *     SHOW                    print it
 *     PIN                     put it on the board
 *     BURN                    throw it away
 *     BOARD                   print the board
 *     QUIT */
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct note {
    char *text;
};

struct session {
    FILE *out;
    bool is_guest, logged_in;
    struct note note;
    const struct note *pinned;
};

static void burn(struct session *session)
{
    if (session->pinned)
        fputs("100 that was on the board\r\n", session->out);
    free(session->note.text);
    session->note.text = NULL; /* but it stays pinned */
}

static const char *work(struct session *session, const char *command, const char *argument)
{
    if (strcmp(command, "NEW") == 0) {
        free(session->note.text);
        session->note.text = strdup(argument);
    } else if (strcmp(command, "BOARD") == 0) {
        if (session->pinned)
            fprintf(session->out, "100 %zu letters\r\n", strlen(session->pinned->text));
    } else if (!session->note.text) {
        return "500 there is no note";
    } else if (strcmp(command, "SHOW") == 0) {
        fprintf(session->out, "100 %s\r\n", session->note.text);
    } else if (strcmp(command, "PIN") == 0) {
        session->pinned = &session->note;
    } else if (strcmp(command, "BURN") == 0) {
        burn(session);
    } else {
        return "500 unknown command";
    }
    return "200 done";
}

static const char *answer(struct session *session, const char *command, const char *argument)
{
    if (strcmp(command, "USER") == 0) {
        session->is_guest = strcmp(argument, "guest") == 0;
        return "300 send the password";
    }
    if (strcmp(command, "PASS") == 0) {
        session->logged_in = session->is_guest && strcmp(argument, "secret") == 0;
        return session->logged_in ? "200 welcome" : "500 wrong";
    }
    return session->logged_in ? work(session, command, argument) : "500 log in first";
}

static void serve(int connection)
{
    FILE *in = fdopen(connection, "r");
    struct session session = {.out = fdopen(dup(connection), "w")};
    setlinebuf(session.out);
    fputs("200 notes\r\n", session.out);
    for (char line[256]; fgets(line, sizeof line, in);) {
        line[strcspn(line, "\r\n")] = '\0';
        char *argument = line;
        const char *command = strsep(&argument, " ");
        if (strcmp(command, "QUIT") == 0)
            break;
        fprintf(session.out, "%s\r\n", answer(&session, command, argument ? argument : ""));
    }
    free(session.note.text);
    fclose(session.out);
    fclose(in);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: notes PORT\n", stderr);
        return 2;
    }
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtoul(argv[1], NULL, 10)),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 8)) {
        perror("notes");
        return 1;
    }
    for (int connection; (connection = accept(listener, NULL, NULL)) >= 0;)
        serve(connection);
    return 1;
}
