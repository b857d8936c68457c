package service

import (
	"sync"
	"time"
)

// A Status is what an operator should know before trusting the rest.
type Status struct {
	// ReloadError is why the old policies still run, or nil if the latest edit was loaded.
	ReloadError    error
	ReloadFailedAt time.Time
	// StoreError is why the store last failed its check, or nil if it passed. Its text is for
	// the log alone: see [ExplainStoreError].
	StoreError error
}

type lockedStatus struct {
	sync.Mutex
	Status
}

// Status answers from memory.
func (s *Service) Status() Status {
	s.status.Lock()
	defer s.status.Unlock()
	return s.status.Status
}

// ReportReload takes the result of an attempt to read and load the policy files.
func (s *Service) ReportReload(err error) {
	s.status.Lock()
	defer s.status.Unlock()
	s.status.ReloadError, s.status.ReloadFailedAt = err, time.Time{}
	if err != nil {
		s.status.ReloadFailedAt = time.Now()
	}
}

// ReportStore takes the result of a check of the store.
func (s *Service) ReportStore(err error) {
	s.status.Lock()
	defer s.status.Unlock()
	s.status.StoreError = err
}
