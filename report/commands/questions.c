#include "report/commands/questions.h"

#include "report/base/files.h"
#include "report/formats/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { LONGEST_NAME = 1 << 20, PATIENCE_SECONDS = 10 };

void questions_listen(struct run_folder *folder)
{
    /* A socket's path is short, so it goes through a descriptor. */
    int place = open(folder->path, O_PATH | O_CLOEXEC);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/questions", place);
    bool listens = bind(listener, (struct sockaddr *)&address, sizeof address) == 0 && listen(listener, SOMAXCONN) == 0;
    folder->listener = listens ? fcntl(listener, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1; /* stdin may be closed */
    close(listener);
    close(place);
    fcntl(folder->listener, F_SETOWN, getpid());
    fcntl(folder->listener, F_SETFL, O_NONBLOCK | O_ASYNC);
}

static const char *read_name(int runner)
{
    static char name[LONGEST_NAME];
    ssize_t length = recv(runner, name, sizeof name, MSG_WAITALL);
    return intern_part(name, length > 0 ? length : 0);
}

static void write_errors(FILE *out, struct session *session, const char *test)
{
    finding_list *found = table_get(&session->report.findings_by_test, (uintptr_t)test);
    if (!found)
        return;
    struct report told = {0};
    foreach (finding, found) {
        if ((*finding)->visibility != SHOWN || (*finding)->severity < session->options.fail_on)
            continue;
        (*finding)->is_told_to_runner = true;
        /* Other tests may have had it before, and in other processes. */
        struct finding *in_this_test = *list_add(&told.findings) = allocate(sizeof *in_this_test);
        *in_this_test = **finding;
        in_this_test->test = test;
    }
    const struct printer printer = {.out = out, .report = &session->report};
    family_list families = families_of(&told);
    foreach (family, &families) {
        print_finding(&printer, *family->members.items);
        for (size_t i = 1; i < family->members.count; i++)
            print_folded(&printer, family, i);
        fputc('\n', out);
    }
    families_free(&families);
    foreach (copy, &told.findings)
        free(*copy);
    free(told.findings.items);
    found->count = 0;
}

void questions_answer(struct session *session, struct run_folder *folder)
{
    for (int runner; (runner = accept4(folder->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(runner)) {
        const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
        setsockopt(runner, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        setsockopt(runner, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
        const char *test = read_name(runner);
        session->has_runner = true;
        run_folder_poll(folder);
        session_judge(session);
        struct bytes text;
        FILE *out = collect(&text);
        write_errors(out, session, test);
        collect_end(out);
        write_all(runner, text.data, text.size);
        free(text.data);
    }
}
