#include "runtime/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { PLACE_BYTES = 340 };

static _Thread_local char message[MESSAGE_BYTES];

/* Names come from files, and a message must stay one harmless line. */
static void publish(const char *text)
{
    size_t length = strnlen(text, MESSAGE_BYTES - 1);
    for (size_t i = 0; i < length; i++)
        message[i] = (unsigned char)text[i] < ' ' || text[i] == '\x7f' ? '?' : text[i];
    message[length] = '\0';
}

void error_set(const char *format, ...)
{
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    publish(text);
}

void error_prefix(const char *format, ...)
{
    char place[PLACE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);
    error_set("%s: %s", place, message);
}

const char *error_message(void)
{
    return message;
}
