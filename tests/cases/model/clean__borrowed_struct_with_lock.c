// expect: none
// build: gcc -g -O1 -Wall -Wextra -pthread -Ibuild/include $SRC
// A borrowed description has a mutex inside. Locking and unlocking it leaves every byte as it was.
#include <pthread.h>
#include <xpusan.h>

static struct {
    pthread_mutex_t lock;
    int rows;
} config = {PTHREAD_MUTEX_INITIALIZER, 4};

int main(void)
{
    xpusan_borrow(&config, sizeof config, "config");
    pthread_mutex_lock(&config.lock);
    int rows = config.rows;
    pthread_mutex_unlock(&config.lock);
    xpusan_give_back(&config);
    return rows != 4;
}
