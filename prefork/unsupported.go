//go:build !unix

package prefork

func (p *Prefork) run(string, certifier) error {
	if _, err := p.settled(); err != nil {
		return err
	}
	return ErrOnlyReuseportOnWindows
}
