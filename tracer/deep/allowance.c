#include "tracer/deep/allowance.h"

#include "tracer/limits.h"
#include "tracer/log/finding.h"
#include "tracer/os/arena.h"
#include "tracer/os/map.h"

struct account {
    uint64_t spent, visits, next_visit;
};

static FORK_RESET struct shared_map accounts;

bool allowance_take(struct place place, const char *check, unsigned part, uint64_t bytes)
{
    if (bytes <= WHOLLY_SUMMED_BYTES)
        return true;
    uint64_t key = hash_word(hash_word(place.bits) + part) ^ (uintptr_t)check;
    struct account *account = shared_map_lock(&accounts, key);
    account = account ? account : arena_alloc(sizeof *account);
    account->spent = capped_sum(account->spent, bytes);
    bool is_due = ++account->visits >= account->next_visit || account->spent <= ALLOWANCE_BYTES;
    if (is_due)
        account->next_visit = account->visits * ALLOWANCE_BACK_OFF;
    shared_map_unlock(&accounts, key, account);
    if (!is_due)
        note_unchecked(NOWHERE, NOWHERE, "in a loop, %s only in the first rounds and in a few later ones", check);
    return is_due;
}
