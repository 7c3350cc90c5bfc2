"""What all questions share: the checked request, the apps, trials, results and advice."""
