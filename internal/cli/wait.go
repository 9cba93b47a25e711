package cli

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"tarn/domain"
)

const (
	pollInterval = 250 * time.Millisecond
	barWidth     = 30
	// Without a terminal, progress is a line this often.
	quietInterval = 5 * time.Second
)

// Waiting is the flags of a write that can be waited for.
type Waiting struct {
	Wait bool `help:"Wait until the work is done, showing progress."`
	Patience
}

// Patience is the limit on a wait.
type Patience struct {
	Timeout time.Duration `help:"Give up waiting after this long. Default: never."`
}

// poll calls look until it is done or fails, and shows the lines of progress that it returns.
func (p Patience) poll(c *client, look func() (line string, done bool, err error)) error {
	ctx := c.ctx
	if p.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.Timeout)
		defer cancel()
	}
	file, isFile := c.Err.(*os.File)
	live := isFile && term.IsTerminal(int(file.Fd()))
	if live {
		defer func() { _, _ = fmt.Fprint(file, "\r\x1b[K") }()
	}
	for tick, shown := time.Tick(pollInterval), (time.Time{}); ; {
		line, done, err := look()
		if done || err != nil {
			return err
		}
		if live {
			width, _, _ := term.GetSize(int(file.Fd()))
			_, _ = fmt.Fprintf(file, "\r\x1b[K%.*s", max(width-1, barWidth), printable(line))
		} else if time.Since(shown) >= quietInterval {
			c.note("%s", line)
			shown = time.Now()
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return fail(exitTimeout, "stopped waiting, and the work goes on: %s", line)
		}
	}
}

func (p Patience) awaitJob(c *client, id string) (job document, err error) {
	err = p.poll(c, func() (string, bool, error) {
		var err error
		job, err = c.get("/tarn/v1/jobs/" + url.PathEscape(id) + "?wait=1s")
		state := domain.JobState(job.text("state"))
		line := strings.TrimSuffix(fmt.Sprintf("job %s is %s: %s", id, state, job.text("error")), ": ")
		if err == nil && state.Final() && state != domain.JobSucceeded {
			err = fail(exitFailed, "job %s ended as %s: %s", id, state, job.text("error"))
		}
		return line, state.Final(), err
	})
	return job, err
}

// finish waits for a write's job, if asked to and if it has one.
func (w Waiting) finish(c *client, answer reply, err error) (reply, error) {
	if err == nil && w.Wait && answer.job != "" {
		_, err = w.awaitJob(c, answer.job)
	}
	return answer, err
}

// awaitTable waits until a table has caught up with its topic, or at least with what the topic held at first.
func (p Patience) awaitTable(c *client, path string) (table document, err error) {
	backlog, firstRows := int64(-1), int64(0)
	err = p.poll(c, func() (string, bool, error) {
		var err error
		table, err = c.get(path + "&fresh=true")
		switch phase := domain.TablePhase(table.text("status.phase")); {
		case err != nil:
			return "", false, err
		case phase == domain.TableFailedPhase:
			return "", false, fail(exitFailed, "the table has failed: %s", table.text("status.error_message"))
		case table.text("spec.suspended") == "true":
			return "", true, nil
		case phase != domain.TableRunningPhase || table.at("status.progress").value == nil:
			return "the table is starting", false, nil
		}
		rows, lag := table.number("status.progress.rows"), table.number("status.progress.lag")
		if backlog < 0 {
			backlog, firstRows = lag, rows
		}
		read := max(backlog-lag, rows-firstRows, 0)
		return fmt.Sprintf("%s %d rows, %d records to go", bar(read, backlog), rows, lag), lag == 0 || read >= backlog, nil
	})
	return table, err
}

func bar(done, total int64) string {
	share := min(1, float64(done)/float64(max(1, total)))
	filled := int(share * barWidth)
	return fmt.Sprintf("[%s%s] %3.0f%%", strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled), 100*share)
}
