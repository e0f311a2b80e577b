package placement

// Asked counts the nodes about which the plugins for volumes and devices were asked.
func (s *Search) Asked() int { return s.asked }
