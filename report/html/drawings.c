#include "report/html/drawings.h"

#include "report/base/escape.h"
#include "report/base/files.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { WIDTH = 760, MOST_EDGES = 16, LONGEST_LABEL = 34, LONGEST_FILE_NAME = 25, MOST_LINES = 8 };

struct point {
    double x, y;
};

static void open_drawing(FILE *out, const char *name, const char *description, double height)
{
    fprintf(out, "<svg class=\"drawing %s\" role=\"img\" aria-label=\"%s\" viewBox=\"0 0 %d %.0f\">\n", name,
            description, WIDTH, height);
}

static void draw_text(FILE *out, const char *style, struct point at, const char *text)
{
    fprintf(out, "<text class=\"%s\" x=\"%.0f\" y=\"%.0f\">%s</text>\n", style, at.x, at.y,
            as_markup(cut_short(text, LONGEST_LABEL)));
}

static void draw_box(FILE *out, struct point centre, double width, double height)
{
    fprintf(out, "<rect class=\"box\" x=\"%.0f\" y=\"%.0f\" width=\"%.0f\" height=\"%.0f\" rx=\"8\"/>\n",
            centre.x - width / 2, centre.y - height / 2, width, height);
}

static const char *short_place(const struct stack *stack)
{
    const struct frame *own = own_frame(stack->trace);
    return own && own->line ? format("%s:%d", cut_short(base_name(own->file), LONGEST_FILE_NAME), own->line) : "";
}

void draw_definitions(FILE *out)
{
    fputs("<svg class=\"definitions\" aria-hidden=\"true\"><marker id=\"head\" viewBox=\"0 0 10 10\" refX=\"8\" "
          "refY=\"5\" "
          "markerWidth=\"6\" markerHeight=\"6\" orient=\"auto-start-reverse\"><path d=\"M0 0L10 5L0 "
          "10z\"/></marker></svg>\n",
          out);
}

struct edge {
    const struct stack *held, *wanted;
};

/* Each edge has one stack of each role, so the n-th of one goes with the n-th of the other. */
static size_t find_edges(const struct finding *finding, struct edge edges[MOST_EDGES])
{
    size_t held = 0, wanted = 0;
    foreach (stack, &finding->stacks) {
        if (strcmp(stack->role, "held") == 0 && *stack->subject && held < MOST_EDGES)
            edges[held++].held = stack;
        else if (strcmp(stack->role, "wanted") == 0 && *stack->subject && wanted < MOST_EDGES)
            edges[wanted++].wanted = stack;
    }
    return held < wanted ? held : wanted;
}

/* `turn` runs from 0 to 1, clockwise from the left. */
static struct point on_ring(struct point radius, double turn, double margin)
{
    return (struct point){WIDTH / 2.0 - (radius.x + margin) * cos(2 * M_PI * turn),
                          radius.y + 50 - (radius.y + margin) * sin(2 * M_PI * turn)};
}

static bool is_under_box(struct point point, struct point centre)
{
    return fabs(point.x - centre.x) < 72 && fabs(point.y - centre.y) < 24;
}

/* Follows the ring from one lock's box to the next one's. */
static void draw_arc(FILE *out, struct point radius, double from, double to)
{
    enum { STEPS = 80 };
    fputs("<polyline class=\"arrow\" marker-end=\"url(#head)\" points=\"", out);
    for (int step = 0; step <= STEPS; step++) {
        struct point point = on_ring(radius, from + (to - from) * step / STEPS, 0);
        if (!is_under_box(point, on_ring(radius, from, 0)) && !is_under_box(point, on_ring(radius, to, 0)))
            fprintf(out, "%.1f,%.1f ", point.x, point.y);
    }
    fputs("\"/>\n", out);
}

/* Moves to position `at` the edge that goes on from the one before it. */
static void chain(struct edge *edges, size_t count, size_t at)
{
    for (size_t i = at; at > 0 && i < count; i++) {
        if (edges[i].held->subject == edges[at - 1].wanted->subject) {
            struct edge next = edges[i];
            edges[i] = edges[at];
            edges[at] = next;
            return;
        }
    }
}

static void draw_cycle(FILE *out, struct edge *edges, size_t count)
{
    struct point radius = {count > 2 ? 200 : 170, 20.0 * (double)count + (count > 2 ? 20 : 0)};
    open_drawing(out, "cycle", "The cycle of locks", 2 * radius.y + 100);
    for (size_t i = 0; i < count; i++) {
        chain(edges, count, i);
        double from = (double)i / (double)count, to = (double)(i + 1) / (double)count;
        struct point lock = on_ring(radius, from, 0), label = on_ring(radius, (from + to) / 2, 26);
        draw_arc(out, radius, from, to);
        draw_box(out, lock, 130, 34);
        draw_text(out, "name", lock, edges[i].held->subject);
        const char *side = label.x > WIDTH / 2.0 + 60 ? "start" : label.x < WIDTH / 2.0 - 60 ? "end" : "";
        draw_text(out, side, (struct point){label.x, label.y - 8},
                  format("%s wants %s", edges[i].wanted->actor, edges[i].wanted->subject));
        draw_text(out, format("faint %s", side), (struct point){label.x, label.y + 8}, short_place(edges[i].wanted));
    }
    fputs("</svg>\n", out);
}

static const struct stack *first_with_role(const struct finding *finding, const char *role)
{
    foreach (stack, &finding->stacks)
        if (strcmp(stack->role, role) == 0)
            return stack;
    return NULL;
}

struct sides sides_of(const struct finding *finding)
{
    enum finding_kind kind = finding->kind;
    const struct stack *stacks = finding->stacks.items, *earlier = first_with_role(finding, "previous");
    if (finding->stacks.count < 2 || (kind != KIND_QUEUE_RACE && kind != KIND_HOST_RACE &&
                                      kind != KIND_FREE_IN_FLIGHT && kind != KIND_CONCURRENT_USE))
        return (struct sides){0};
    return earlier && earlier != stacks ? (struct sides){earlier, stacks} : (struct sides){stacks, stacks + 1};
}

/* Each side is drawn above its own stack. */
static void draw_race(FILE *out, struct sides race)
{
    const struct stack *sides[] = {race.left, race.right};
    const struct point centres[] = {{250, 32}, {570, 112}};
    bool one_queue = race.left->actor == race.right->actor; /* in order, it would have no race with itself */
    open_drawing(out, "race", "The two sides of the race, the earlier one first", 144);
    for (size_t i = 0; i < LENGTH_OF(sides); i++) {
        struct point centre = centres[i];
        fprintf(out, "<path class=\"lane\" d=\"M80 %.0fH%d\"/>\n", centre.y, WIDTH - 10);
        draw_text(out, "name end", (struct point){68, centre.y}, sides[i]->actor);
        if (sides[i]->out_of_order || one_queue)
            draw_text(out, "faint start", (struct point){0, centre.y + 18}, "out of order");
        draw_box(out, centre, 280, 48);
        draw_text(out, "name", (struct point){centre.x, centre.y - 9},
                  *sides[i]->subject ? sides[i]->subject : sides[i]->role);
        draw_text(out, "faint", (struct point){centre.x, centre.y + 10}, short_place(sides[i]));
    }
    fputs(
        "<path class=\"arrow missing\" marker-start=\"url(#head)\" marker-end=\"url(#head)\" d=\"M360 60L460 84\"/>\n",
        out);
    draw_text(out, "fault start", (struct point){450, 64}, "nothing orders them");
    fputs("</svg>\n", out);
}

void draw_finding(FILE *out, const struct finding *finding)
{
    struct edge edges[MOST_EDGES];
    size_t count = finding->kind == KIND_LOCK_ORDER ? find_edges(finding, edges) : 0;
    struct sides sides = sides_of(finding);
    if (count >= 2)
        draw_cycle(out, edges, count);
    else if (sides.left && *sides.left->actor && *sides.right->actor)
        draw_race(out, sides);
}

static size_t highest_timelines(const struct report *report, const struct timeline *chosen[MOST_LINES])
{
    size_t count = 0;
    foreach (timeline, &report->timelines) {
        size_t at = count;
        for (; at > 0 && timeline_peak(chosen[at - 1]) < timeline_peak(timeline); at--)
            if (at < MOST_LINES)
                chosen[at] = chosen[at - 1];
        if (at < MOST_LINES && timeline_peak(timeline)) {
            chosen[at] = timeline;
            count += count < MOST_LINES;
        }
    }
    return count;
}

void draw_timelines(FILE *out, const struct report *report)
{
    enum { LEFT = 60, RIGHT = 540, TOP = 14, BOTTOM = 170 };
    const struct timeline *lines[MOST_LINES];
    size_t count = highest_timelines(report, lines);
    if (!count)
        return;
    uint64_t peak = timeline_peak(lines[0]);
    double seconds = 1e-3;
    for (size_t i = 0; i < count; i++)
        foreach (sample, &lines[i]->samples)
            seconds = fmax(seconds, sample->seconds);
    open_drawing(out, "timeline", "Live handles over time", BOTTOM + 28);
    fprintf(out, "<path class=\"lane\" d=\"M%d %dV%dH%d\"/>\n", LEFT, TOP, BOTTOM, RIGHT);
    draw_text(out, "faint end", (struct point){LEFT - 8, TOP}, format("%" PRIu64, peak));
    draw_text(out, "faint end", (struct point){LEFT - 8, BOTTOM}, "0");
    draw_text(out, "faint end", (struct point){RIGHT, BOTTOM + 16}, format("%.2f s", seconds));
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "<path class=\"series s%zu\" d=\"M%d %d", i, LEFT, BOTTOM);
        foreach (sample, &lines[i]->samples)
            fprintf(out, "H%.1fV%.1f", LEFT + (RIGHT - LEFT) * sample->seconds / seconds,
                    BOTTOM - (BOTTOM - TOP) * (double)sample->live / (double)peak);
        fprintf(out, "M%d %zuh16\"/>\n", RIGHT + 24, TOP + 20 * i);
        draw_text(out, "start", (struct point){RIGHT + 48, (double)(TOP + 20 * i)}, lines[i]->type);
    }
    fputs("</svg>\n", out);
}
