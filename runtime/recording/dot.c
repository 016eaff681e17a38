/* Writes a recording in Graphviz's language. */
#include "runtime/recording/recording.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Graphviz reads entities, as well as backslashes, in a label. */
static void write_text(FILE *file, const char *text)
{
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc('\\', file);
        if (*text == '&')
            fputs("&amp;", file);
        else
            fputc((unsigned char)*text < ' ' ? '?' : *text, file);
    }
}

static void write_node(FILE *file, const struct node_record *node, int number)
{
    fprintf(file, "    n%d [shape=%s, label=\"", number, node->is_task ? "ellipse" : "box");
    if (node->is_task) {
        write_text(file, node->task.name);
    } else if (node->command.instance) {
        const struct plan *plan = &node->command.instance->executable->plan;
        fputs("execute", file);
        for (size_t i = 0; i < plan->output_count; i++) {
            fputs(i ? ", " : "\\n", file);
            write_text(file, plan->outputs[i].name);
        }
    } else {
        fprintf(file, "%s\\n%zu bytes", node->command.kind == XGRAPH_COMMAND_WRITE ? "write" : "read",
                node->accesses[0].bytes);
    }
    fputs("\"];\n", file);
    for (int i = node->before_count - 1; i >= 0; i--)
        fprintf(file, "    n%d -> n%d;\n", node->before[i], number);
}

xgraph_status xgraph_recording_write_dot(xgraph_recording *recording, const char *path)
{
    REQUIRE_NOT_NULL(recording && path);
    if (!recording->prepared)
        TRY(recording_derive_edges(recording));
    FILE *file = fopen(path, "we");
    REQUIRE(file, XGRAPH_IO_ERROR, "%s: %s", path, strerror(errno));
    fputs("digraph recording {\n", file);
    for (int i = 0; i < recording->node_count; i++)
        write_node(file, &recording->nodes[i], i);
    fputs("}\n", file);
    bool failed = ferror(file);
    REQUIRE(!fclose(file) && !failed, XGRAPH_IO_ERROR, "%s: %s", path, strerror(errno));
    return XGRAPH_OK;
}
