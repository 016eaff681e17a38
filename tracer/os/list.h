/* Intrusive doubly linked lists. All zero is an empty list. The caller does the locking. */
#ifndef TRACER_OS_LIST_H
#define TRACER_OS_LIST_H
#include "tracer/os/compiler.h"

struct link {
    struct link *previous, *next;
};

struct list {
    struct link *first, *last;
};

static inline void *list_owner(const void *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

#define LIST_ITEM(link, type, member) ((type *)list_owner(link, offsetof(type, member)))
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` form a declaration */
#define LIST_EACH(type, item, list, member) \
    for (type *item = LIST_ITEM((list).first, type, member); item; item = LIST_ITEM(item->member.next, type, member))
#define LIST_EACH_BACKWARDS(type, item, list, member) \
    for (type *item = LIST_ITEM((list).last, type, member); item; item = LIST_ITEM(item->member.previous, type, member))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void list_append(struct list *list, struct link *link)
{
    *link = (struct link){.previous = list->last};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
}

static inline void list_remove(struct list *list, struct link *link)
{
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
}

#endif
