#include "report/symbols/python_scope.h"

#include "report/base/files.h"
#include "report/symbols/source.h"

#include <string.h>
#include <unistd.h>

static const char blanks[] = " \t";

static const char *first_word(const char **text)
{
    const char *word = *text + strspn(*text, blanks);
    *text = word + strcspn(word, " \t\r([:");
    return intern_part(word, *text - word);
}

/* The name that a line defines with `keyword`, or NULL. */
static const char *name_after(const char *keyword, const char *line)
{
    const char *word = first_word(&line);
    word = strcmp(word, "async") == 0 ? first_word(&line) : word;
    return strcmp(word, keyword) == 0 ? first_word(&line) : NULL;
}

/* Other lines say nothing by their indentation: they may be part of a long string, such as a kernel's source. */
static bool opens_block(const char *line)
{
    static const char *const keywords[] = {"if", "elif", "else", "try", "except", "finally", "with", "for", "while"};
    if (name_after("def", line) || name_after("class", line))
        return true;
    const char *word = first_word(&line);
    for (size_t i = 0; i < LENGTH_OF(keywords); i++)
        if (strcmp(word, keywords[i]) == 0)
            return strchr(line, ':') && !strchr(line, ';');
    return false;
}

const char *python_class_of(const struct frame *frame)
{
    const line_list *lines = *frame->function == '<' ? NULL : source_lines(frame->file);
    if (!lines || (size_t)frame->line > lines->count)
        return NULL;
    const char *classes = NULL;
    size_t depth = SIZE_MAX; /* until the function's own line is found */
    for (size_t i = frame->line; depth && i-- > 0;) {
        const char *line = lines->items[i];
        if (strspn(line, blanks) >= depth ||
            !(depth == SIZE_MAX ? name_after("def", line) == frame->function : opens_block(line)))
            continue;
        depth = strspn(line, blanks);
        const char *name = name_after("class", line);
        if (name)
            classes = classes ? format("%s.%s", name, classes) : name;
    }
    return classes;
}

/* A checkout may have any name. */
static bool is_package(const char *folder)
{
    return *folder == '/' && is_regular_file(format("%s/__init__.py", folder)) &&
           access(format("%s/.git", folder), F_OK) != 0;
}

const char *python_import_path(const char *file)
{
    static struct table paths;
    if (!table_get(&paths, (uintptr_t)file)) {
        const char *top = file;
        while (is_package(folder_of(top)))
            top = folder_of(top);
        table_put(&paths, (uintptr_t)file, (void *)(file + (base_name(top) - top)));
    }
    return table_get(&paths, (uintptr_t)file);
}
