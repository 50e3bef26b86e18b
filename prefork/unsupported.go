//go:build !unix

package prefork

func (p *Prefork) run(string, certLoader) error {
	if _, err := p.withDefaults(); err != nil {
		return err
	}
	return ErrOnlyReuseportOnWindows
}
