package exchange_test

import (
	"testing"

	"github.com/briskhttp/brisk/internal/testkit"
)

func TestMain(m *testing.M) { testkit.MainWithoutLeaks(m) }
