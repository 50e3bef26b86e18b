// Package prefork runs a server in one process for each core, so that cores
// share no heap and no garbage collector, and reloads it without losing a request.
//
// The program starts as a supervisor. [Prefork.ListenAndServe] starts it again
// for each worker, with the same arguments, and in a worker the same call serves.
// So main runs in every process: put what only workers need in [Prefork.Setup].
//
// The supervisor handles these signals:
//
//   - SIGTERM, SIGINT: drain, and then return nil. A further SIGINT, a second or
//     more later, kills the workers.
//   - SIGHUP: start new workers from the program that is now on disk, and retire
//     the old ones when all the new are ready. If a new one fails, the old ones stay.
//
// These hold throughout:
//
//   - The supervisor has every listening socket open, so a connection that no
//     worker has accepted waits for the next one.
//   - A worker accepts nothing until it is ready and has been told to.
//   - A worker that retires answers with "Connection: close" or GOAWAY, and
//     closes a connection itself only after that has been idle for IdleGrace.
//   - No worker outlives the supervisor, except a frozen one outside Linux.
//   - One goroutine of the supervisor starts, signals and reaps the workers.
//
// It works on Unix systems, also as PID 1, and with systemd's socket activation
// and Type=notify or Type=notify-reload.
package prefork
