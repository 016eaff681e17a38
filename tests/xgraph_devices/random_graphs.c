/* Random commands and host tasks give the same bits when they are replayed as when they are submitted one by one. */
#include "tests/xgraph_devices/scenario.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TENSORS = 8, HOST_FLOATS = 6 * LENGTH, MAX_COMMANDS = 24, ROUNDS = 3, OPERATORS = 3 };
enum kind { WRITE, READ, TASK, EXECUTE };

struct command {
    enum kind kind;
    int op, a, b, result;
    float *from, *to; /* stretches of host memory, which may overlap those of other commands in part */
    bool declares_memory;
};

struct trial {
    struct bench bench;
    xgraph_executable *operators[OPERATORS];
    xgraph_tensor *tensors[TENSORS + 1]; /* the last is a spare, for rebinding */
    struct command commands[MAX_COMMANDS];
    int command_count, rebound;
    float host[HOST_FLOATS];
};

struct outcome {
    float host[HOST_FLOATS], tensors[TENSORS + 1][LENGTH];
};

static int pick(unsigned *seed, int count)
{
    return rand_r(seed) % count;
}

static void invent(struct trial *trial, unsigned seed)
{
    trial->command_count = 1 + pick(&seed, MAX_COMMANDS);
    for (struct command *command = trial->commands; command < trial->commands + trial->command_count; command++) {
        int kind = pick(&seed, 6);
        command->kind = kind < EXECUTE ? kind : EXECUTE;
        command->op = pick(&seed, OPERATORS);
        command->a = pick(&seed, TENSORS);
        command->b = pick(&seed, TENSORS);
        do
            command->result = pick(&seed, TENSORS);
        while (command->result == command->a || command->result == command->b);
        command->from = trial->host + pick(&seed, 11) * (LENGTH / 2);
        command->to = trial->host + pick(&seed, 11) * (LENGTH / 2);
        command->declares_memory = pick(&seed, 8);
    }
    struct command *user = &trial->commands[pick(&seed, trial->command_count)];
    user->kind = user->kind == TASK ? READ : user->kind;
    trial->rebound = user->a;
}

static int stir(void *user)
{
    const struct command *command = user;
    for (int i = 0; i < LENGTH; i++)
        command->to[i] = command->to[i] * 0.5F - command->from[LENGTH - 1 - i] + 1;
    return 0;
}

static void submit_all(struct trial *trial, xgraph_tensor *const *tensors)
{
    xgraph_queue *queue = trial->bench.queue;
    for (struct command *command = trial->commands; command < trial->commands + trial->command_count; command++) {
        const xgraph_range ranges[] = {{command->from, BYTES, false}, {command->to, BYTES, true}};
        if (command->kind == WRITE)
            OK(xgraph_queue_write(queue, tensors[command->a], command->from, BYTES));
        else if (command->kind == READ)
            OK(xgraph_queue_read(queue, tensors[command->a], command->to, BYTES));
        else if (command->kind == TASK)
            submit_task(queue, "stir", stir, command, ranges, command->declares_memory ? 2 : 0);
        else
            execute(queue, trial->operators[command->op], tensors[command->a], tensors[command->b],
                    tensors[command->result]);
    }
}

/* Nothing waits between the plain commands and the replays, which must keep the queue's order. */
static void run_rounds(struct trial *trial, bool recorded, struct outcome *outcome)
{
    xgraph_queue *queue = trial->bench.queue;
    xgraph_tensor *tensors[TENSORS], *spare = trial->tensors[TENSORS];
    xgraph_recording *recording = NULL;
    static float start[TENSORS + 1 + LENGTH];
    memcpy(tensors, trial->tensors, sizeof tensors);
    for (int i = 0; i < HOST_FLOATS; i++)
        trial->host[i] = start[i % (TENSORS + 1 + LENGTH)] = (float)(i * 37 % 101) / 50 - 1;
    for (int i = 0; i <= TENSORS; i++)
        OK(xgraph_queue_write(queue, trial->tensors[i], start + i, BYTES));
    if (recorded) {
        OK(xgraph_queue_begin_recording(queue));
        submit_all(trial, tensors);
        recording = end_recording(queue);
    }
    for (int round = 0; round < ROUNDS; round++) {
        if (round == ROUNDS - 1 && recorded)
            OK(xgraph_recording_rebind(recording, tensors[trial->rebound], spare));
        if (round == ROUNDS - 1)
            tensors[trial->rebound] = spare;
        if (recorded)
            OK(xgraph_queue_replay(queue, recording));
        else
            submit_all(trial, tensors);
    }
    for (int i = 0; i <= TENSORS; i++)
        OK(xgraph_queue_read(queue, trial->tensors[i], outcome->tensors[i], BYTES));
    OK(xgraph_queue_wait(queue));
    memcpy(outcome->host, trial->host, sizeof trial->host);
    xgraph_recording_destroy(recording);
}

void replay_random_graphs(void)
{
    static struct trial trial;
    static const char *const names[OPERATORS] = {"Add", "Sub", "Max"};
    trial.bench = open_bench(0);
    for (int i = 0; i < OPERATORS; i++)
        trial.operators[i] = add_operator(&trial.bench, names[i], &vector, NULL);
    for (int i = 0; i <= TENSORS; i++)
        trial.tensors[i] = add_tensor(&trial.bench, &vector);
    for (unsigned seed = 0; seed < (unsigned)setting("SEEDS", 20); seed++) {
        static struct outcome eager, replayed;
        invent(&trial, seed);
        run_rounds(&trial, false, &eager);
        run_rounds(&trial, true, &replayed);
        bool same = !memcmp((char *)&eager, (char *)&replayed, sizeof eager);
        if (!same)
            fprintf(stderr, "seed %u\n", seed);
        EXPECT(same);
    }
    close_bench(&trial.bench);
}
