from kubefit.api.cli import main

if __name__ == "__main__":
    main(prog_name="kubefit")
