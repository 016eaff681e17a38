/* Runs a script in a CPython that is linked into it. usage: linked SCRIPT_TEXT */
void Py_Initialize(void);
void Py_Finalize(void);
int PyRun_SimpleString(const char *text);

int main(int count, char **words)
{
    Py_Initialize();
    int status = PyRun_SimpleString(words[count - 1]);
    Py_Finalize();
    return status;
}
