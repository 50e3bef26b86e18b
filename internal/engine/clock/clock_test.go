package clock

import (
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestArithmeticSaturates(t *testing.T) {
	for name, c := range map[string]struct{ got, want int64 }{
		"sum":              {int64(Instant(5).Add(-7)), -2},
		"sum too high":     {int64(Instant(5).Add(math.MaxInt64)), int64(Never)},
		"sum too low":      {int64(Instant(-5).Add(math.MinInt64)), math.MinInt64},
		"difference":       {int64(Instant(5).Sub(7)), -2},
		"until never":      {int64(Never.Sub(-5)), math.MaxInt64},
		"since never":      {int64(Instant(-5).Sub(Never)), math.MinInt64},
		"timeout":          {int64(Instant(5).Deadline(7)), 12},
		"no timeout":       {int64(Instant(5).Deadline(0)), int64(Never)},
		"negative timeout": {int64(Instant(5).Deadline(-1)), int64(Never)},
		"zero time":        {int64(At(time.Time{})), int64(Never)},
		"far future":       {int64(At(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))), int64(Never)},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %d, want %d", name, c.got, c.want)
		}
	}
	if !Never.Time().IsZero() || At(time.Unix(1, 0)) >= Now() || At(time.Date(2, 1, 1, 0, 0, 0, 0, time.UTC)) >= Now() {
		t.Error("Never must be the zero time, and an old deadline must have passed")
	}
}

func TestDeadlinesSurviveConversion(t *testing.T) {
	deadline := time.Now().Add(time.Hour)
	if back := At(deadline).Time(); !back.Equal(deadline) {
		t.Errorf("%v came back as %v", deadline, back)
	}
	// A fake clock has no monotonic reading, and is years behind the program's start.
	synctest.Test(t, func(t *testing.T) {
		due := At(time.Now().Add(time.Second))
		time.Sleep(400 * time.Millisecond)
		if left := due.Sub(Now()); left != 600*time.Millisecond || time.Until(due.Time()) != left {
			t.Errorf("%v is left, or %v as a time", left, time.Until(due.Time()))
		}
	})
}
